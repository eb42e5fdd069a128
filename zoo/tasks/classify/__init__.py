"""Classification and regression: one class or one number for each series."""
