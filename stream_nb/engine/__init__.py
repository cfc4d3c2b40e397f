"""A batch goes in; predictions, learned examples and tallies come out."""
