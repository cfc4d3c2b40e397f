"""`stream-nb generate`"""

import math
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from threading import Event

import click

from stream_nb.cli.console import notice, stop_on_signals
from stream_nb.cli.options import PATH
from stream_nb.errors import ConfigError


@click.command("generate")
@click.option("-c", "--config", type=PATH, help="Send to this config's first input topic.")
@click.option("--days", metavar="N", type=click.IntRange(1), help="Print N days as JSON Lines.")
@click.option(
    "--rate",
    metavar="N",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=1_000,
    help="Events a second. Default: 1000, which is about a day.",
)
@click.option(
    "--shift-after",
    metavar="SECONDS",
    type=float,
    default=math.inf,
    help="When prices rise, counted at that rate from the first event. Default: never.",
)
def command(config: Path | None, days: int | None, rate: float, shift_after: float) -> None:
    """Make up customers' activity, for Kafka or for a file.

    It is the same each time, and dated from 2000-01-01. With a config it is sent until stopped,
    carrying on after the last record in the topic.
    """
    from stream_nb.demo.population import EVENTS_A_DAY

    shift_day = shift_after * rate / EVENTS_A_DAY
    if config and not days:
        _send(config, rate, shift_day)
    elif days and not config:
        _print(days, shift_day)
    else:
        raise ConfigError("give either -c CONFIG, to send to Kafka, or --days N, to print")


def _print(days: int, shift_day: float) -> None:
    from stream_nb.demo.population import DAY_MS, START, simulate

    if days > (most := int(time.time() * 1000 - START) // DAY_MS):
        raise ConfigError(f"--days can be at most {most}; any more would be dated in the future")
    for day in islice(simulate(shift_day), days):
        _, values = day.records()
        sys.stdout.buffer.write(b"\n".join(values) + b"\n")
    sys.stdout.buffer.flush()


def _send(path: Path, rate: float, shift_day: float) -> None:
    from stream_nb.config.loading import load_config
    from stream_nb.demo.feed import Feed
    from stream_nb.service.sender import open_producer

    config = load_config(path)
    feed, stopping = Feed(config, rate, shift_day), Event()
    with closing(open_producer(config, config.input_topics[0])) as producer:
        after = feed.last_sent()
        stop_on_signals(stopping)
        notice(f"Sending {rate:g} events a second. Ctrl-C stops.")
        feed.run(producer, stopping, after)
