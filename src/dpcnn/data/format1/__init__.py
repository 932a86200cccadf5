"""How format 1 read and split data, for the runs and models that were stored in it.

A stopped run must get the very corpus that it began on, so nothing here follows changes to the current rules.
"""
