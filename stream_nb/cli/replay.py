"""`stream-nb replay`: a file through the service's engine, with no broker."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from stream_nb.cli.console import announce_compile, notice
from stream_nb.cli.options import PATH, columns_option, file_argument
from stream_nb.cli.progress import showing_progress
from stream_nb.errors import ConfigError, FormatError

if TYPE_CHECKING:
    from stream_nb.config import Config
    from stream_nb.engine.engine import Engine
    from stream_nb.engine.outcome import Outcome
    from stream_nb.files.ordering import Batch
    from stream_nb.files.rejects import Rejects
    from stream_nb.model.model import Model

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("replay")
@click.option("-c", "--config", "config_path", required=True, type=PATH, help="The YAML config.")
@file_argument
@columns_option
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.option("--predictions", type=PATH, metavar="OUT.jsonl", help="Write every prediction.")
@click.option(
    "--delay", type=click.IntRange(0), default=0, metavar="N", help="Learn labels N events late."
)
@click.option("--shuffle", is_flag=True, help="Take the rows in a fixed random order.")
@click.option("--labels", type=_INPUT, help="A second file of labels, merged by event time.")
@click.option("--load", type=_INPUT, metavar="SNAP", help="Start from a saved model.")
@click.option("--save", type=PATH, metavar="SNAP", help="Save the model at the end.")
@click.option("--report", type=PATH, metavar="OUT.html", help="Write the status page as one file.")
def command(
    config_path: Path,
    file: Path,
    columns: str | None,
    as_json: bool,
    predictions: Path | None,
    delay: int,
    shuffle: bool,
    labels: Path | None,
    load: Path | None,
    save: Path | None,
    report: Path | None,
) -> None:
    """Run a file through the engine, with no broker, and print how well it did.

    Each row is scored before its label is learned. FILE is CSV, TSV or JSON Lines, gzipped or
    not; - is JSON Lines on standard input.
    """
    from stream_nb.config_file import load_config

    config = load_config(config_path)
    _check_call(config, labels, shuffle)
    from stream_nb.cli.summary import print_summary
    from stream_nb.engine.engine import Engine
    from stream_nb.engine.monitor.monitor import Monitor
    from stream_nb.events.encoder import encode
    from stream_nb.files.output import refuse_overwrites, replacing
    from stream_nb.files.rejects import Rejects
    from stream_nb.model.snapshot import dumps

    refuse_overwrites([predictions, report], [config_path, file, labels, load, save])
    refuse_overwrites([save], [config_path, file, labels])  # it may be --load, to update a model
    with ExitStack() as stack:
        outputs: dict[Path | None, BinaryIO] = {
            path: stack.enter_context(replacing(path))
            for path in (predictions, save, report)
            if path
        }
        announce_compile()
        engine = stack.enter_context(closing(Engine(config, _model(load, config), delay)))
        monitor = Monitor(config)
        rejects = Rejects([file, labels] if labels else [file], notice)
        started = time.perf_counter()
        batches = _batches(config, file, columns, labels, shuffle, need_label=not (load or labels))
        with showing_progress(batches, "Replaying") as batches:
            for outcome in _outcomes(engine, batches, rejects):
                monitor.record(outcome)
                if predictions:
                    lines = encode(outcome.scored, outcome.scores)
                    outputs[predictions].write(b"\n".join([*lines, b""]))
        seconds = time.perf_counter() - started
        rejects.finish()
        if save:
            outputs[save].write(dumps(engine.model))
        if report:
            from stream_nb.web.page import write_report

            write_report(Path(outputs[report].name), config, monitor, engine.model.describe())
        if engine.join and engine.join.waiting:
            notice(
                f"{engine.join.waiting:,} predictions were still waiting for a label at the end."
            )
    print_summary(config, monitor, as_json, seconds)


def _check_call(config: Config, labels: Path | None, shuffle: bool) -> None:
    if config.labels is None:
        if labels:
            raise ConfigError("--labels needs labels.wait in the config")
    elif config.events.time is None:
        raise ConfigError("labels.wait needs events.time in a replay: a file has no timestamps")
    elif labels and config.events.id is None:
        raise ConfigError("--labels needs events.id in the config, to match labels to events")
    elif shuffle:
        raise ConfigError("--shuffle cannot be used with labels.wait, which goes by event time")


def _model(path: Path | None, config: Config) -> Model | None:
    from stream_nb.model.snapshot import loads

    if path is None:
        return None
    try:
        return loads(path.read_bytes(), config.feature_schema, config.model_settings)
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def _batches(
    config: Config,
    file: Path,
    columns: str | None,
    labels: Path | None,
    shuffle: bool,
    need_label: bool,
) -> Iterator[Batch]:
    from stream_nb.files.ordering import by_time, in_file_order, shuffled
    from stream_nb.files.reader import read_events, read_labels

    batches = in_file_order(read_events(file, config, columns, need_label))
    if not (shuffle or config.labels):
        yield from batches
        return
    if labels:  # read first, because it is the shorter wait for a fault in its header
        batches = chain(in_file_order(read_labels(labels, config), file=1), batches)

    def watched() -> Iterator[Batch]:
        with showing_progress(batches, "Reading") as shown:
            yield from shown

    yield from shuffled(watched()) if shuffle else by_time(watched(), config)


def _outcomes(engine: Engine, batches: Iterator[Batch], rejects: Rejects) -> Iterator[Outcome]:
    for batch in batches:
        rejects.count(batch)
        records = batch.records()
        while len(records):
            outcome = engine.process(records)
            offset = len(batch.values) - len(records)
            outcome.rejections = rejects.add(batch, outcome.rejections, offset)
            yield outcome
            records = records.after(outcome.records)
    yield from engine.finish()
