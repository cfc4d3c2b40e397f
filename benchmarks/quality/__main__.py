"""Run stream-nb and five other online learners over the same streams, and print Markdown tables.

python -m benchmarks.quality --data DIR [--cache FILE]
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.quality import learners, streams, stress
from benchmarks.quality.figures import Figures, judge

OURS = "stream-nb"
DELAY = 500
LATE = {"bank-full", "electricity", "Agrawal", "SEA", "Hyperplane"}  # also run with late labels

Results = dict[str, dict[str, Figures]]  # by stream, then by learner


def measure(group: dict[str, Callable[[], streams.Stream]], cache: Path | None) -> Results:
    saved = json.loads(cache.read_text()) if cache and cache.exists() else {}
    results = {}
    for name, load in group.items():
        stream = load()
        for delay in (0, DELAY) if name in LATE else (0,):
            row = f"{name}, labels {delay} late" if delay else name
            print(row, file=sys.stderr)
            if row not in saved:
                runs = {peer: learners.peer(peer, stream, delay) for peer in learners.PEERS}
                saved[row] = {
                    peer: judge(found, stream.labels, delay)
                    for peer, found in runs.items()
                    if found is not None
                }
                if cache:
                    cache.write_text(json.dumps(saved))
            results[row] = {peer: Figures(*figures) for peer, figures in saved[row].items()}
            results[row][OURS] = judge(learners.ours(stream, delay), stream.labels, delay)
    return results


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print()


def report(title: str, results: Results) -> None:
    names = [*learners.PEERS, OURS]
    losses, others, ratios = [], [], []
    for row, found in results.items():
        ours, peers = found[OURS], [figures for name, figures in found.items() if name != OURS]
        ratios.append(ours.log_loss / min(peer.log_loss for peer in peers))
        cells = [f"{found[name].log_loss:.3f}" if name in found else "-" for name in names]
        losses.append([row, *cells, f"{ratios[-1]:.2f}"])
        figures = (
            ours.accuracy,
            max(peer.accuracy for peer in peers),
            ours.calibration_error,
            min(peer.calibration_error for peer in peers),
        )
        others.append([row, *(f"{figure:.3f}" for figure in figures)])
    print(f"## {title}\n")
    print_table(["Log loss", *names, "Ratio to best peer"], losses)
    print(f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.3f}\n")
    print_table(["Stream", "Accuracy", "Best peer's", "Calibration error", "Best peer's"], others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public sets' directory")
    parser.add_argument("--cache", type=Path, help="keep the peers' figures in this JSON file")
    options = parser.parse_args()
    report("Public sets", measure(streams.public(options.data), options.cache))
    report("Generators with drift", measure(streams.drifting(), options.cache))
    report("Held back from tuning", measure(streams.held_back(), options.cache))
    print("## Awkward streams\n")
    print_table(["Stream", "Against an ordinary run"], stress.rows(options.data))


if __name__ == "__main__":
    main()
