"""The service on real Kafka, beside hand-written loops."""
