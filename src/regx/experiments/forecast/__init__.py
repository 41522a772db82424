"""How a forecast is judged: against a naive one, and by how far ahead it looks."""
