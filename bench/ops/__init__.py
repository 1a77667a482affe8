"""The speed of the ops, and the checks of their kernels on a GPU."""
