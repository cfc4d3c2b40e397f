"""CSV, TSV and JSON Lines files become JSON events; a sample of one becomes a config."""
