"""JSON records and file rows become columnar batches; predictions become JSON."""
