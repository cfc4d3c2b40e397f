"""Records and files become columns; predictions become bytes."""
