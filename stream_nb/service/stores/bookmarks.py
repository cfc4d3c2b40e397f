"""The stores' bookmarks as the metadata of the group's offsets: `model=… waiting=…`."""

from collections.abc import Iterable

from stream_nb.kafka.protocols import Committed


def as_metadata(bookmarks: dict[str, str]) -> str:
    """`bookmarks` are by topic."""
    return " ".join(f"{_suffix(topic)}={mark}" for topic, mark in bookmarks.items() if mark)


def bookmarks_of(topic: str, committed: Iterable[Committed]) -> set[str]:
    pairs = (word.partition("=") for each in committed for word in each.metadata.split())
    return {mark for name, _, mark in pairs if name == _suffix(topic)}


def _suffix(topic: str) -> str:
    return topic.rpartition("-")[2]
