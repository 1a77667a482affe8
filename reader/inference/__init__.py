"""Answering. docs/tour.md follows one question through these files.

opening.py    chooses the scorer for a model, a device and a precision
scorer.py     the one interface to a model: logits for a chunk of questions
chunks.py     from questions to chunks
native/       the scorer for `fast` on a CPU, which needs no PyTorch
network.py    the scorer for any preset or device, in PyTorch; checking.py tests its kernels on a GPU
decoding.py   from logits to answers
attention.py  what the model attended to, for a heat map

`ask` adds asking.py, quoting.py and scoring.py, and thorough asking adds thorough.py and its transformers.
"""
