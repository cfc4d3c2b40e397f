"""`stream-nb run`"""

import logging
import signal
import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import prepare_kernel, start_logging, stop_on_signals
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
    from stream_nb.service.service import Service
    from stream_nb.web.server import Server

    service = Service(config, connect(config.kafka, config.name))
    stop_on_signals(service.stopping)
    server = Server(config, service.monitor, lambda: service.status, service.committed.get)
    with closing(server):
        log.info("Scores, metrics and probes are at %s", server.url)
        service.prepare_topics()
        prepare_kernel(log.info)
        service.run()
