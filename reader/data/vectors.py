"""A public name. The code is with the other file formats."""

from reader.formats.vectors import load_vectors

__all__ = ["load_vectors"]
