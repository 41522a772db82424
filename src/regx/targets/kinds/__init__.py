"""One file for each kind of target: how it is read and checked, its loss, words and outputs."""
