"""The service loop, the logs that hold its state, and two clients behind one port."""
