"""`stream-nb run`"""

from __future__ import annotations

import logging
import signal
import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import announce_compile, start_logging, stop_on_signals
from stream_nb.cli.options import config_option

if TYPE_CHECKING:
    from stream_nb.config import Config

log = logging.getLogger(__name__)


@click.command("run")
@config_option
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="Default: text."
)
def command(config: Config, log_format: str) -> None:
    """Run the service. Run more copies to scale out."""
    start_logging(log_format)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until there is work to finish

    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.replica import Replica
    from stream_nb.kafka.service import serve
    from stream_nb.kafka.topics import prepare_topics
    from stream_nb.web.server import Server

    client = connect(config)
    replica = Replica(config)
    stop_on_signals(replica.stopping)
    with closing(Server(config, replica.monitor, replica.status)) as server:
        log.info("Metrics and probes are at %s", server.url)
        prepare_topics(client, config)
        announce_compile(log.info)
        serve(replica, client)
