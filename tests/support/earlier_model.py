"""`stream-nb`, but with recurring customers its model learns as that of 0.1.0 did."""

from stream_nb.cli.main import main
from stream_nb.model import maintenance, refitting


def _keep_fine_bins(state, layout, follow=maintenance.follow_recurrence):
    value, own = state.weights.value.copy(), state.weights.own.copy()
    follow(state, layout)
    state.weights.value[:], state.weights.own[:] = value, own


if __name__ == "__main__":
    maintenance.follow_recurrence = refitting.follow_recurrence = _keep_fine_bins
    refitting.LEAST_NOVELTY = 1
    refitting.choose_pairs = refitting.grow_trees = lambda state, layout: state
    main()
