"""CSV, TSV and JSON Lines files become JSON events."""
