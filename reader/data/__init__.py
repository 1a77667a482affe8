"""Tokenising and batching of examples, with the caches and downloads that training uses."""
