"""The protocols on kafka-python."""
