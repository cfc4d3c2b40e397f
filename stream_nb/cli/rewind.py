"""`stream-nb rewind`"""

from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import config_option

if TYPE_CHECKING:
    from stream_nb.config import Config


@click.command("rewind")
@config_option
@click.option("--to", required=True, metavar="WHERE", help="earliest, latest or a time.")
@click.option("--start-over", is_flag=True, help="Also drop the model and all other state.")
def command(config: Config, to: str, start_over: bool) -> None:
    """Move the service's place in its input. Stop every replica first.

    Records that are read again are scored and learned again.
    """
    from stream_nb.config.kafka_config import parse_start
    from stream_nb.kafka.clients import connect
    from stream_nb.service.rewinding import rewind

    try:
        start = parse_start(to)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--to") from None
    ahead = rewind(config, connect(config.kafka, config.name), start, start_over, tell=notice)
    model = "an empty model" if start_over else "its model"
    notice(f"{config.name} will go on with {model}, about {ahead:,} records before the end")
