"""Whether a customer is still to be scored: neither stopped, nor forgotten, nor erased."""

from stream_nb.columns.jit import entry
from stream_nb.columns.rows import Floats, Ints, Mask
from stream_nb.features.customer_table import END, CustomerTable, first_row, next_row
from stream_nb.features.merging import RowPlan, copy, is_stopped, merge


@entry
def mark_present(
    plan: RowPlan, table: CustomerTable, ids: Ints, row: Floats, present: Mask
) -> None:
    """By all their events, also those ahead of the schedule. `row` is scratch space."""
    for at in range(len(ids)):
        slot = first_row(table, ids[at])
        if slot != END:
            copy(row, table.rows[slot])
            slot = next_row(table, slot)
            while slot != END:
                merge(plan, row, table.rows[slot])
                slot = next_row(table, slot)
            present[at] |= not is_stopped(plan, row)
