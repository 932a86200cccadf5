"""How steps are run: the graphed step, ranks and signals."""
