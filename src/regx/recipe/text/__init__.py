"""Free text: telling it from labels, splitting it into words, and counting those."""
