"""The experiments: each takes a Study, which shares data and fits, and returns a Result."""
