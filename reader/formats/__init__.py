"""Users' files: reading questions, vectors, predictions and settings, and writing safely."""
