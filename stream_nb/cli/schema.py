"""`stream-nb schema`"""

import json

import click


@click.command("schema")
def command() -> None:
    """Print the config's JSON Schema, for editors."""
    from stream_nb.config import Config

    click.echo(json.dumps(Config.model_json_schema(), indent=2))
