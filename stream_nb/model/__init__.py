"""The classifier: statistics, the kernel and snapshot bytes. Nothing here talks to Kafka."""
