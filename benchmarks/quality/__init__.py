"""How good the probabilities are, beside those of other online learners."""
