"""How often the reader is right."""
