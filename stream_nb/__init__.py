"""A Naive Bayes classifier that runs as a Kafka service and learns as it goes."""
