"""The chains in Triton, with a module for each."""
