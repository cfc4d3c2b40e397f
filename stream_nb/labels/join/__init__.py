"""Predictions wait here for labels that arrive later."""
