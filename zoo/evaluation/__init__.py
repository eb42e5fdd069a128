"""Looking at data, and judging and choosing models."""
