"""What the CPU kernels are written with. Only the last two can be imported without Numba.

vectors.py    a vector register, a pointer, and their instructions
rows.py       exp and the activations; filling, copying and transposing rows
tiles.py      the matrix product, in registers
compiler.py   from a Python function to cached machine code
launch.py     from tensors to tasks
threads.py    the threads that do the tasks, which are PyTorch's
"""
