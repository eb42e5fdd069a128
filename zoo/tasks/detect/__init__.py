"""Anomaly detection: a score and a flag for each reading."""
