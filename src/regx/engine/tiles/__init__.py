"""Rows in the form that a likelihood passes over again and again."""
