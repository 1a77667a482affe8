"""An executor of PTX on a CPU, so that the code which Triton compiles can be tested without a GPU.

parsing.py      PTX's text as instructions and operands
forms.py        the table of known instruction forms. Any other is refused
types.py        what the bits in a register mean
threads.py      the registers of the threads that run together
arithmetic.py   the instructions that a thread computes alone
warps.py        barriers, shuffles and reductions
transfers.py    loads, stores and asynchronous copies
tensor_cores.py `mma` and `wgmma`
memory.py       global and shared memory, with bounds and alignment
races.py        which accesses are ordered, and which are races
executor.py     control flow, and a launch
launches.py     sends Triton's launches to the executor

Each instruction's meaning is taken from NVIDIA's "Parallel Thread Execution ISA", called the manual below.
"""
