"""The engine as a Kafka service, with all its state in the transaction."""
