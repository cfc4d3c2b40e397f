"""Two Kafka clients behind one set of protocols. Nothing here knows of models or labels."""
