"""Rows in blocks, their moments, and the samples that folds and resamples make of them."""
