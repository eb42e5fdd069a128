"""What the cells of a column mean: numbers and times, however they are spelled."""
