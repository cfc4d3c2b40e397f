"""Objects, in JSON or MessagePack, become columns."""
