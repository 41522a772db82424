"""Delimited text, xlsx, Parquet and data frames, each cut into parts of untyped cells.

`opening.open_table` chooses the reader. No reader decides what a cell means: see `columns`.
"""
