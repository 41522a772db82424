"""Files, figures and terminal text, made from a Result alone."""
