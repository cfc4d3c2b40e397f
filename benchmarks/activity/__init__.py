"""Running features, beside a hand-written loop."""
