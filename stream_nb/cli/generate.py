"""`stream-nb generate`"""

from __future__ import annotations

import math
from contextlib import closing
from threading import Event
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice, stop_on_signals
from stream_nb.cli.options import config_option

if TYPE_CHECKING:
    from stream_nb.config import Config


@click.command("generate")
@config_option
@click.option(
    "--rate",
    metavar="N",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=500,
    help="Customers a second. Default: 500.",
)
@click.option(
    "--shift-after",
    metavar="SECONDS",
    type=float,
    default=math.inf,
    help="When their behaviour changes. Default: never.",
)
def command(config: Config, rate: float, shift_after: float) -> None:
    """Send the demo's made-up customers to Kafka, until stopped."""
    from stream_nb.demo.feed import Feed
    from stream_nb.service.sender import open_producer

    feed, stopping = Feed(config, rate), Event()
    with closing(open_producer(config, config.input_topics[0])) as producer:
        stop_on_signals(stopping)
        notice(f"Sending {rate:g} customers a second. Ctrl-C stops.")
        feed.run(producer, stopping, shift_after)
