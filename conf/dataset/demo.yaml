# Docstrings of Python's standard library, labelled by the area of their module.
name: demo
baseline: true
min_updates: 1000
