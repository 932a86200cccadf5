"""A run's settings: their schema, their composition by Hydra, and their checks."""
