"""How much memory a model takes, and how many table entries a limit on it allows."""

from stream_nb.model.kernel.state import (
    BUCKET_BITS,
    DEPTH,
    MOST_TREE_CLASSES,
    NAME_BYTES,
    RECENT,
    SPREAD,
    WAYS,
    WORDS_KEPT,
)
from stream_nb.model.layout import Layout

MEGABYTE = 1 << 20
MAX_FILL = 0.85  # of the room that the limit allows; with less to spare, tables would move often
FEWEST_ENTRIES = 64  # that each table can count on
_UNLIMITED = 2**60


def room_allowed(layout: Layout, classes: int) -> int:
    """The entries, in use or not, that all tables together may have room for."""
    if layout.max_megabytes is None:
        return _UNLIMITED
    left = layout.max_megabytes * MEGABYTE - _other_bytes(layout, classes)
    return min(left // _entry_bytes(classes), _UNLIMITED)


def entries_allowed(layout: Layout, classes: int) -> int:
    """The entries that all tables together may hold."""
    return max(int(MAX_FILL * room_allowed(layout, classes)), FEWEST_ENTRIES * len(layout.tables))


def megabytes_needed(layout: Layout, classes: int, largest: int = FEWEST_ENTRIES) -> int:
    """The lowest limit under which one table can hold `largest` entries, and the rest a few."""
    entries = FEWEST_ENTRIES * (len(layout.tables) - 1) + largest
    tables = int(entries / MAX_FILL) * _entry_bytes(classes)
    return (tables + _other_bytes(layout, classes)) // MEGABYTE + 1


def _entry_bytes(classes: int) -> int:
    """Two counts for each class, a key, a stamp, a name and slots."""
    return 16 * classes + 8 + 8 + NAME_BYTES + 4 * SPREAD


def _other_bytes(layout: Layout, classes: int) -> int:
    """The arrays that grow with the features or the classes, but not with what is learned."""
    places = RECENT if layout.adaptive else 0
    bags = len(layout.tables) - len(layout.cells)
    buffer = 8 * places * (layout.discrete.stop + bags * WORDS_KEPT + 5)
    buffer += (8 * WAYS << BUCKET_BITS) * layout.adaptive
    weights, moments = 24 * len(layout.pieces), 48 * len(layout.numeric)
    each_class = weights + moments + 16 * len(layout.tables) + 8 * len(layout.names) + 4 * places
    trees = (20 + 16 * layout.tree_outputs(min(classes, MOST_TREE_CLASSES)) << DEPTH) * layout.trees
    return buffer + trees + (classes + 2) * each_class
