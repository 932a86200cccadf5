"""Label cells, as people type them, to classes. `cells` is the way in."""
