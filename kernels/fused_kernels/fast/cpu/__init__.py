"""`words.py` does what depends on a word alone, and `windows.py` the rest. Both compile as they are imported."""
