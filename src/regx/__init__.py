"""Exact, leak-free ridge, lasso and elastic net."""
