"""From forecasts to anomaly scores, thresholds, flags and events."""
