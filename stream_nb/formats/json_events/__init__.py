"""The deserializer for events in JSON."""
