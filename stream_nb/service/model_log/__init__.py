"""The model as a log in Kafka: what replicas write to it, and how they read it back."""
