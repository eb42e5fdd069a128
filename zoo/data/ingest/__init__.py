"""Reading messy files and tables: their formats, cells, layouts and columns."""
