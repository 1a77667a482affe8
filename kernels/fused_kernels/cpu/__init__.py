"""What the CPU kernels are written with. Only the last two can be imported without Numba.

vectors.py    a vector register, a pointer, and their instructions
rows.py       exp and the activations; filling, copying and transposing rows
tiles.py      the matrix product, in registers
integers.py   the same in 8-bit integers
packed.py     dense layers for inference, packed once for either product
peak.py       the most that this processor can multiply, for benchmarks
compiler.py   from a Python function to cached machine code
launch.py     from tensors to tasks
threads.py    the threads that do the tasks, which are PyTorch's but for long tasks
"""
