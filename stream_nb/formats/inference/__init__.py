"""What `init` does: a sample of a file becomes a config."""
