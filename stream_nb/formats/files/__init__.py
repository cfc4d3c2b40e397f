"""CSV, Parquet, workbooks and JSON files become events."""
