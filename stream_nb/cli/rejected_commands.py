"""`stream-nb rejected list` and `resend`"""

from collections import Counter, deque
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import config_option, json_option

if TYPE_CHECKING:
    from stream_nb.config import Config
    from stream_nb.service.rejected import Rejected

_SHOWN_BYTES = 100


def _known(context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> set[str]:
    from typing import get_args

    from stream_nb.columns.batch import Reason

    if (reasons := set(map(str.lower, given))) - set(get_args(Reason)):
        raise click.BadParameter(f"write one of {', '.join(get_args(Reason))}")
    return reasons


reason_option = click.option(
    "--reason", "reasons", multiple=True, metavar="R", callback=_known, help="Only this reason."
)


@click.group("rejected")
def command() -> None:
    """See the records that were rejected, or send them back."""


@command.command("list")
@config_option
@reason_option
@click.option("-n", "count", type=click.IntRange(0), default=20, help="How many; default: 20.")
@json_option
def list_(config: Config, reasons: set[str], count: int, as_json: bool) -> None:
    """Count them by cause, and show the newest. With --json, print them all."""
    from stream_nb.cli.tables import print_json, print_table
    from stream_nb.kafka.clients import connect
    from stream_nb.service.rejected import read_rejected

    found = chain.from_iterable(read_rejected(config, connect(config.kafka, config.name), reasons))
    if as_json:
        return print_json(map(_as_object, found))
    total, resent, details = Counter[str](), Counter[str](), {}
    newest: deque[Rejected] = deque(maxlen=count)
    for each in found:
        total[each.reason] += 1
        resent[each.reason] += each.is_resent
        details[each.reason] = each.detail
        newest.append(each)
    if not total:
        return notice(f"{config.rejected_topic} holds no such record")
    counts = [(r, details[r], f"{n:,}", f"{resent[r]:,}") for r, n in total.most_common()]
    print_table(("Reason", "Latest detail", "Records", "Resent"), counts)
    if newest:
        print()
        rows = [
            (
                f"{r.topic}:{r.partition}:{r.offset}",
                r.reason,
                r.detail,
                _text(r.value[:_SHOWN_BYTES]),
            )
            for r in newest
        ]
        print_table(("From", "Reason", "Detail", "Value begins"), rows, left=4)


@command.command("resend")
@config_option
@reason_option
def resend(config: Config, reasons: set[str]) -> None:
    """Send each back to its input topic, unless it has been already. Mend the cause first."""
    from stream_nb.kafka.clients import connect
    from stream_nb.service import rejected

    counts = rejected.resend(config, connect(config.kafka, config.name), reasons)
    notice(f"Sent {counts['sent']:,} records back; {counts['earlier']:,} had been already")
    if counts["unfit"]:
        notice(f"Left out {counts['unfit']:,} that were cut short, or whose topic is no input now")


def _as_object(record: Rejected) -> dict[str, Any]:
    names = "reason", "detail", "topic", "partition", "offset", "timestamp"
    texts = {"key": None if record.key is None else _text(record.key), "value": _text(record.value)}
    return {name: getattr(record, name) for name in names} | texts | {"resent": record.is_resent}


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
