"""From a file or a built-in recipe to a checked data set."""
