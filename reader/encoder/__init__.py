"""A BERT or RoBERTa encoder as one int8 kernel for a CPU. Nothing here imports PyTorch.

embedding.py   texts as vectors of their meaning
pairs.py       a question with each of some passages, for a model that ranks or reads them
pretrained.py  a model from the hub, converted once and then mapped from the cache
plain.py       what the encoder computes, in fp32
rounding.py    what it means to take its products in int8
weights.py     a checkpoint's tensors, rounded and laid out for the kernel
launch.py      from texts to a launch: the steps, the bundles of texts, and their memory
kernels/       the kernel. It is imported, and Numba with it, only to be compiled
"""
