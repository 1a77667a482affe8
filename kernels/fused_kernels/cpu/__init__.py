"""What the CPU kernels are written with, and how they are run. No module here needs PyTorch to be imported.

Running a kernel that has been compiled takes NumPy and llvmlite:

processor.py  the processor that kernels are compiled for, and what they may use of it
layout.py     the sizes on which launchers and kernels agree
packing.py    weights in the order in which the kernels read them
cache.py      object code on disk
loader.py     from object code to a function in this process
launch.py     from arrays or tensors to tasks
threads.py    the threads that do the tasks
crowding.py   whether other work is competing for the cores

Writing and compiling one takes Numba:

vectors.py    a vector register, a pointer, and their instructions
rows.py       exp and the activations; filling, copying and transposing rows
tiles.py      the matrix product, in registers
integers.py   the same in int8
atomics.py    counters that threads share
teams.py      threads that share one chain of dependent steps
dense.py      a packed dense layer, by either product
routines/     the parts of ops that a whole network's kernel calls too
peak.py       the most that this processor can multiply, for benchmarks
pipeline.py   how Numba is made to compile for that processor
compiler.py   from a Python function to object code
entries.py    the C functions through which that code is called
"""
