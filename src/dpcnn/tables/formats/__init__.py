"""A file of any supported format to a grid of cells. `opener` chooses the format."""
