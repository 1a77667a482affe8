"""What the CPU kernels are written with. Only the first and the last two can be imported without Numba.

processor.py  the processor that they are compiled for, and what they may use of it
vectors.py    a vector register, a pointer, and their instructions
rows.py       exp and the activations; filling, copying and transposing rows
tiles.py      the matrix product, in registers
integers.py   the same in 8-bit integers
packed.py     dense layers for inference, packed once for either product
peak.py       the most that this processor can multiply, for benchmarks
pipeline.py   how Numba is made to compile for that processor
compiler.py   from a Python function to cached machine code
launch.py     from tensors to tasks
threads.py    the threads that do the tasks, which are PyTorch's but for long tasks
"""
