"""Our words of real documents, against an independent view of the same files."""
