"""The LSTM on a CPU.

layer.py          the backend of a whole layer
recurrence.py     that of the recurrence alone
launches.py       from tensors to the two kernels
stacks.py         the same for inference, on weights that were checked earlier
plans.py          how a layer is shared among threads, and where its buffers lie
forward.py        the forward kernel, in fp32 or in int8
backward.py       the backward kernel
groups.py         the rows that walk through time together
products.py       products with the weights, packed or where they lie
instructions.py   their inner loops
sizes.py          the sizes on which plans and products agree
"""
