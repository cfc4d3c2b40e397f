"""Traffic, quality and drift, tallied from the outcomes of batches."""
