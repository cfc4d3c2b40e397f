"""Made-up churn traffic, and the demo that runs the real service on it."""
