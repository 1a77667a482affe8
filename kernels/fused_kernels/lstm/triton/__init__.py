"""The LSTM in Triton.

recurrence.py         the launchers of the recurrence
layer.py              those of a whole layer
fragment_kernels.py   the recurrence with its weights in registers
fragments.py          the order of its tensors
streamed_kernels.py   the recurrence for weights that do not fit
tiles.py              what the two share
copy_kernels.py       the copies around a layer's matmuls
"""
