"""The HTTP side: Prometheus metrics, probes and the status page."""
