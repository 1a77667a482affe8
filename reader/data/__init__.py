"""From examples to tokens and batches, with the caches and downloads that training uses."""
