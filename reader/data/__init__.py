"""File formats -> examples -> tokens -> batches; word vectors; downloads."""
