"""When each example is learned: at once, after a fixed delay, or when a late label is joined."""
