"""What matters to the target: columns, places, interactions and words, with their effects."""
