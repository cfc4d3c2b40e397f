"""`stream-nb`, but an imported model keeps the weights of its fine bins, as it did in 0.1.0."""

from stream_nb.cli.main import main
from stream_nb.model import statistics

if __name__ == "__main__":
    assert statistics._clear_unused_weights
    statistics._clear_unused_weights = lambda state, layout: None
    main()
