"""`stream-nb init`: a config from sample files."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import FILE, INPUT, file_options


def _check_time_format(context: click.Context, _: click.Parameter, given: str | None) -> str | None:
    if given is None:
        return None
    from pydantic import ValidationError

    from stream_nb.config.events_config import TopicEvents

    try:
        return TopicEvents(time_format=given).time_format
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


@click.command("init")
@click.argument("files", type=FILE, nargs=-1, metavar="[FILE]...")
@click.option("--topic", "topics", multiple=True, metavar="T", help="A topic, in place of a file.")
@click.option("--bootstrap", metavar="HOST:PORT", help="Its brokers; default: localhost:9092.")
@click.option("--schema-registry", metavar="URL", help="Its registry, for Avro or Protobuf.")
@click.option("-c", "--config", type=INPUT, help="A config whose kafka and schema_registry to use.")
@click.option(
    "--label", metavar="COLUMN", help="The column that holds the class; a log needs none."
)
@click.option("--labels", type=INPUT, help="A second file, of labels that came later.")
@click.option("--id", metavar="COLUMN", help="The column that identifies a customer or an event.")
@click.option("--time", metavar="COLUMN", help="The column that says when an event happened.")
@click.option(
    "--time-format",
    metavar="FORMAT",
    callback=_check_time_format,
    help="How an ambiguous time is written: a unit such as days, or a pattern such as %d/%m/%Y.",
)
@click.option("--type", metavar="COLUMN", help="The column that holds a log's event types.")
@click.option(
    "--churn",
    multiple=True,
    metavar="TYPE",
    help="An event type that means churn; may be repeated.",
)
@file_options
def command(
    topics: tuple[str, ...],
    bootstrap: str | None,
    schema_registry: str | None,
    config: Path | None,
    **options: Any,
) -> None:
    """Print a commented config, inferred from an activity log or a table.

    A log has a row for each thing that a customer did, with an id and a time. A table has
    ready-made features, and needs --label or --labels. FILE is CSV, TSV, Parquet, a workbook,
    JSON Lines or a JSON array; - is a table as JSON on standard input.
    """
    from stream_nb.cli.progress import showing_progress
    from stream_nb.formats.inference.draft import draft
    from stream_nb.formats.inference.infer import infer
    from stream_nb.formats.inference.sampling import Request

    request = Request(**options, watch=partial(showing_progress, verb="Reading"), tell=notice)
    if bool(topics) == bool(request.files) or (topics and request.labels):
        raise click.UsageError("Give either files or --topic.")
    if topics:
        from stream_nb.cli.init_topic import infer_topics
        from stream_nb.config.loading import ENV_PREFIX, load_cluster

        given = {"KAFKA__BOOTSTRAP_SERVERS": bootstrap, "SCHEMA_REGISTRY__URL": schema_registry}
        overrides = {ENV_PREFIX + key: value for key, value in given.items() if value}
        cluster = load_cluster(config, os.environ | overrides)
        plan = infer_topics(request, cluster, topics)
        text = draft(plan, f"{topics[0]}-scores", "stream-nb run -c config.yaml", cluster, topics)
        return click.echo(text.encode(), nl=False)
    if bootstrap or schema_registry or config:
        raise click.UsageError("--bootstrap, --schema-registry and --config go with --topic.")
    plan = infer(request)
    replay = ["stream-nb", "replay", "-c", "config.yaml", *map(str, request.files)]
    for name in ("labels", "columns", "encoding", "sheet"):
        if options[name]:
            replay += [f"--{name}", str(options[name])]
    if plan.is_sorted:
        replay.append("--shuffle")
    name = plan.sample.path.name.partition(".")[0]
    click.echo(draft(plan, name, shlex.join(replay)).encode(), nl=False)
