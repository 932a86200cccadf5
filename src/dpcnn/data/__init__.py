"""The cached corpus and its splits."""
