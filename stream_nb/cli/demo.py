"""`stream-nb demo`"""

import logging
import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice, prepare_kernel, start_logging, stop_on_signals

if TYPE_CHECKING:
    from collections.abc import Iterator

    from stream_nb.demo.stage import Stage
    from stream_nb.demo.story import Story

_FRAME_SECONDS = 0.25


@click.command("demo")
@click.option("--seconds", metavar="N", type=click.FloatRange(1), default=60, help="Default: 60.")
@click.option(
    "--port",
    metavar="P",
    type=click.IntRange(0, 65_535),
    default=0,
    help="Of the status page. Default: any that is free.",
)
@click.option("--bootstrap", metavar="HOST:PORT", help="Use this Kafka, not the embedded broker.")
def command(seconds: float, port: int, bootstrap: str | None) -> None:
    """Watch the service learn churn from raw activity, with no Kafka to set up."""
    start_logging(level=logging.WARNING)
    from rich.live import Live

    from stream_nb.demo import screen
    from stream_nb.demo.stage import HISTORY_DAYS, Stage

    with ExitStack() as resources:
        prepare_kernel()
        stage = Stage(seconds, port, bootstrap, resources)
        stop_on_signals(stage.service.stopping)
        print(f"Status page: {stage.url}", flush=True)
        notice(
            f"Starting the service on {HISTORY_DAYS} days of history. "
            f"From then on a month passes in {30 / stage.days_a_second:.1f} s."
        )
        if sys.stdout.isatty():
            live = resources.enter_context(Live(auto_refresh=False))
            for story in _play(stage):
                live.update(screen.render(story), refresh=True)
        else:
            printer = screen.Printer()
            for story in _play(stage):
                printer.show(story, last=story.is_over)


def _play(stage: Stage) -> Iterator[Story]:
    from stream_nb.demo.story import Story

    service = stage.service
    while not (service.status.partitions or service.stopping.wait(0.05)):
        stage.check()
    stage.start_feed()
    story, began = Story(service.monitor.measurements()), time.monotonic()
    sampled = 0.0
    while not story.is_over and not service.stopping.wait(_FRAME_SECONDS):
        stage.check()
        story.is_over = stage.is_over
        story.update(time.monotonic() - began, service.monitor.measurements(), stage.feed.shifted)
        latest = stage.latest_predictions(5)
        if latest and story.seconds >= sampled + 1:  # any faster could not be read
            story.samples, sampled = latest, story.seconds
        yield story
