"""Whole networks as kernels for a CPU, on NumPy arrays. Nothing here imports PyTorch.

fast.py      the scorer for `fast`, whose definition is the network in `reader/model`. The tests compare the two
weights.py   its stored weights, checked and packed
words.py     the first launch: each new word's vector
windows.py   the second: from those vectors to logits
kernels/     the two kernels. They are imported, and Numba with them, only to be compiled
"""
