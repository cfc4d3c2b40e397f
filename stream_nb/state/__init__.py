"""State that belongs to a partition, and can be rebuilt from a changelog."""
