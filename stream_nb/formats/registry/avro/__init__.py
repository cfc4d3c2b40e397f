"""Avro is decoded by Polars, or by fastavro where Polars cannot."""
