"""Filling in a table from documents, and learning from its corrected rows."""
