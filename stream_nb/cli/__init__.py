"""The `stream-nb` command: one module a subcommand."""
