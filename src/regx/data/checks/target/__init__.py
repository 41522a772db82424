"""The checks of the target, and of columns that give it away."""
