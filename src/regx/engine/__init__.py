"""Arrays in, arrays out: moments, preparation, solvers, paths, splits and search."""
