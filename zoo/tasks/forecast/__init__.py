"""Forecasting: the next steps of each series, with intervals."""
