"""The experiments, a folder for each command.

In each, `run.py` takes a `Study` and returns the typed outcome that `outcome.py` defines.
"""
