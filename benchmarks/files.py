"""`stream-nb replay` on each format, whole, damaged and shuffled, and beside River.

All run as processes, start-up included. Each scores a row, tallies accuracy and log loss, and then
learns it. The rows have 8 numeric and 8 categorical features. In a damaged file, every tenth row
has one of several faults.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

NUMERIC = [f"n{i}" for i in range(8)]
CATEGORICAL = [f"c{i}" for i in range(8)]
COLUMNS = ["id", *NUMERIC, *CATEGORICAL, "label"]
STREAM_NB = [sys.executable, "-m", "stream_nb"]
MYSELF = [sys.executable, "-m", "benchmarks.files"]


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def generate(path: Path, count: int) -> None:
    rows, is_damaged = _rows(count), path.stem == "damaged"
    if path.suffix == ".parquet":
        return _write_parquet(path, rows, is_damaged)
    import msgspec

    is_csv = path.suffix == ".csv"
    with path.open("w") as file:
        file.write(",".join(COLUMNS) + "\n" if is_csv else "")
        for number, row in enumerate(rows):
            fault = number // 10 % 3 if is_damaged and number % 10 == 9 else None
            if fault == 0:  # a word for a number, in each column in turn
                at = 1 + number // 30 % len(NUMERIC)
                row = (*row[:at], "oops", *row[at + 1 :])
            event = dict(zip(COLUMNS, row, strict=True))
            line = ",".join(map(str, row)) if is_csv else msgspec.json.encode(event).decode()
            if fault == 1:  # cut short
                line = line[: len(line) // 2]
            print('"' * (fault == 2) + line, file=file)


def _write_parquet(path: Path, rows: Iterator[tuple[Any, ...]], is_damaged: bool) -> None:
    """A damaged row lacks its id, or has an infinite number. Row groups are pyarrow's default."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema([(name, "float64" if name in NUMERIC else "string") for name in COLUMNS])
    with pq.ParquetWriter(path, schema) as writer:
        while True:
            batches = []
            while len(batches) < 64 and (part := list(islice(rows, 1 << 14))):
                columns = list(map(list, zip(*part, strict=True)))
                for at in range(9, len(part), 10) if is_damaged else ():
                    column = at // 10 % (1 + len(NUMERIC))
                    columns[column][at] = math.inf if column else None
                batches.append(pa.record_batch(columns, schema))
            if not batches:
                return
            writer.write_table(pa.Table.from_batches(batches))


def _rows(count: int) -> Iterator[tuple[Any, ...]]:
    import numpy as np

    random = np.random.default_rng(0)
    words = np.array([f"value-{i}" for i in range(8)])
    for start in range(0, count, 10_000):
        size = min(10_000, count - start)
        positive = random.random(size) < 0.3
        numbers = (50 + 10 * (random.normal(size=(8, size)) + 0.4 * positive)).round(2)
        categories = words[random.binomial(7, 0.4 + 0.08 * positive, (8, size))]
        ids = [f"e-{i}" for i in range(start, start + size)]
        labels = np.where(positive, "yes", "no").tolist()
        yield from zip(ids, *numbers.tolist(), *categories.tolist(), labels, strict=True)


def peer(path: Path) -> None:
    """River's scaler and logistic regression, with one-hot keys made by hand.

    That is several times as fast as a River pipeline with its OneHotEncoder.
    """
    from river import linear_model, preprocessing

    scaler, model = preprocessing.StandardScaler(), linear_model.LogisticRegression()
    events = right = 0
    loss = 0.0
    for numbers, categories, label in _peer_rows(path):
        x = dict(zip(NUMERIC, numbers, strict=True))
        scaler.learn_one(x)
        x = scaler.transform_one(x)
        for key in zip(CATEGORICAL, categories, strict=True):
            x[key] = 1.0
        y = label == "yes"
        p = model.predict_proba_one(x)[y]
        model.learn_one(x, y)
        events += 1
        right += p > 0.5
        loss -= math.log(max(p, 1e-6))
    print(json.dumps({"events": events, "accuracy": right / events, "log_loss": loss / events}))


def _peer_rows(path: Path) -> Iterator[tuple[Any, Any, str]]:
    if path.suffix == ".csv":
        with path.open(newline="") as text:
            reader = csv.reader(text)
            next(reader)
            for cells in reader:
                yield map(float, cells[1:9]), cells[9:17], cells[17]
        return
    import msgspec

    fields = [(name, float if name in NUMERIC else str) for name in COLUMNS]
    decoder = msgspec.json.Decoder(msgspec.defstruct("Event", fields, gc=False))
    with path.open("rb") as file:
        for row in map(msgspec.structs.astuple, map(decoder.decode, file)):
            yield row[1:9], row[9:17], row[17]


def run(*command: object, folder: Path | None = None) -> Run:
    """Standard error, where rejected rows are listed, is shown only after a failure."""
    started = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True, cwd=folder
        ) as process,
    ):
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"failed: {command}\n{errors.read()}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes, output)


def compare(path: Path, count: int, config: Path) -> str:
    run(*MYSELF, "--generate", path, "--rows", count)  # a child's peak memory starts at ours
    init = run(*STREAM_NB, "init", path, "--label", "label")
    ours = run(*STREAM_NB, "replay", "-c", config, path, "--json")
    theirs = run(*MYSELF, "--peer", path)
    path.unlink()
    results = json.loads(ours.output), json.loads(theirs.output)
    assert results[0]["predictions"] == results[1]["events"] == count
    return (
        f"| {path.suffix[1:]} | {count:,} | {ours.seconds:.2f} s | {theirs.seconds:.2f} s "
        f"| {theirs.seconds / ours.seconds:.2f}x | {theirs.cpu_seconds / ours.cpu_seconds:.2f}x "
        f"| {ours.megabytes:.0f} MB | {results[0]['log_loss']:.3f} | {results[1]['log_loss']:.3f} "
        f"| {init.seconds:.2f} s |"
    )


def formats(folder: Path, count: int, config: Path, against: Path | None) -> Iterator[str]:
    """Each speed is also given as a multiple of the first, which is that of CSV."""
    first = None
    for suffix in (".csv", ".jsonl", ".parquet"):
        for stem in ("whole", "damaged"):
            run(*MYSELF, "--generate", path := folder / f"{stem}{suffix}", "--rows", count)
            ways: list[tuple[str, list[str], Path | None]] = [(stem, [], None)]
            if stem == "whole":
                ways.append(("shuffled", ["--shuffle"], None))
            if against and path.name == "whole.csv":
                ways.insert(0, (f"whole, by {against.name}", [], against))
            for name, options, checkout in ways:
                replay = *STREAM_NB, "replay", "-c", config, path, "--json", *options
                ours = run(*replay, folder=checkout)
                result, first = json.loads(ours.output), first or ours
                assert result["predictions"] + result["rejected"] == count
                yield (
                    f"| {suffix[1:]}, {name} | {result['rejected']:,} | {ours.seconds:.2f} s "
                    f"| {count / ours.seconds:,.0f} | {first.seconds / ours.seconds:.2f}x "
                    f"| {first.cpu_seconds / ours.cpu_seconds:.2f}x | {ours.megabytes:.0f} MB |"
                )
            path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000, help="of the large files")
    parser.add_argument("--against", type=Path, help="another checkout, to replay the CSV file too")
    parser.add_argument("--no-river", action="store_true", help="only compare the formats")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--generate", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return peer(args.peer)
    if args.generate:
        return generate(args.generate, args.rows)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = folder / "config.yaml"
        features = dict.fromkeys(NUMERIC, "numeric") | dict.fromkeys(CATEGORICAL, "categorical")
        events = {"id": "id", "label": "label"}
        config.write_text(json.dumps({"events": events, "features": features}))
        compare(folder / "compile.csv", 2_000, config)
        print(f"--help: {min(run(*STREAM_NB, '--help').seconds for _ in range(3)):.2f} s\n")
        if args.against:
            run(*MYSELF, "--generate", small := folder / "compile.csv", "--rows", 2_000)
            run(*STREAM_NB, "replay", "-c", config, small, folder=args.against)
        print("| File | Rejected | replay | Rows a second | Ratio | CPU ratio | Peak memory |")
        print("|---" * 7 + "|")
        for line in formats(folder, args.rows, config, args.against):
            print(line, flush=True)
        if args.no_river:
            return
        print(
            "\n| File | Rows | replay | River | Ratio | CPU ratio | Peak memory "
            "| Log loss | River's | init |\n" + "|---" * 10 + "|"
        )
        for count in (100, args.rows):
            for suffix in (".csv", ".jsonl"):
                print(compare(folder / f"events{suffix}", count, config), flush=True)


if __name__ == "__main__":
    main()
