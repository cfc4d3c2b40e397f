"""The label join's side in Kafka: its backing topic, and when a missing label is really missing."""
