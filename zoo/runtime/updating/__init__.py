"""Taking in new readings without training: scoring past forecasts, recalibrating, and watching the errors."""
