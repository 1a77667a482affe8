"""The LSTM on a CPU.

recurrence.py   the launchers of the recurrence
layer.py        those of a whole layer
kernels.py      the two kernels of training
inference.py    the kernel for packed weights, in fp32 or in int8. It compiles as it is imported
remembered.py   how long packed weights are kept
"""
