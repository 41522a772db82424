"""What takes many fits: cross-validation, resampling, and finding redundant features."""
