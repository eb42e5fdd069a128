"""A package for each task."""
