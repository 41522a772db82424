"""Files, figures and terminal text, made from an experiment's outcome alone."""
