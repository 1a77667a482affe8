"""Triton's interpreter, as the tests run it: quicker, stricter, and right in bf16.

Every load and store is checked against the bounds of the tensor that its pointer came from, which is kept in the
pointer's unused high bits. Two programs may not write one address, nor may one read what another wrote. Programs
run last to first, so that nothing can rely on the order of a loop.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from fused_kernels import backend

ADDRESS_BITS = 56
NOBODY = -1


def install():
    from triton.runtime import interpreter

    patch_once_a_launch(interpreter)
    # It would compute a test of each integer operation for overflow, a fifth of its time, and then ignore the result.
    interpreter.interpreter_builder.options = replace(interpreter.interpreter_builder.options, sanitize_overflow=False)
    check_memory(interpreter)
    reverse_programs(interpreter.InterpreterBuilder)
    mend_bf16(interpreter)
    backend.INTERPRETED_DTYPES = backend.KERNEL_DTYPES


def patch_once_a_launch(interpreter):
    """At each call of a helper it patches the whole language again, which is a fifth of its time. Once is enough."""
    patch, launch, patched = interpreter._patch_lang, interpreter.GridExecutor.__call__, set()

    def patch_if_new(function):
        if id(function.__globals__) in patched:
            return None
        patched.add(id(function.__globals__))
        return patch(function)

    def launch_afresh(*args, **kwargs):
        patched.clear()
        return launch(*args, **kwargs)

    interpreter._patch_lang, interpreter.GridExecutor.__call__ = patch_if_new, launch_afresh


def check_memory(interpreter):
    builder, executor, tensors, writers = interpreter.InterpreterBuilder, interpreter.GridExecutor, [], {}
    convert, launch = interpreter._implicit_cvt, executor.__call__
    load, store = builder.create_masked_load, builder.create_masked_store

    def launch_afresh(*args, **kwargs):
        tensors.clear(), writers.clear()
        return launch(*args, **kwargs)

    def tagged(argument):
        converted = convert(argument)
        if isinstance(argument, torch.Tensor):
            assert argument.is_contiguous()
            tensors.append((argument.data_ptr(), argument.element_size(), argument.numel()))
            converted.handle.data += np.uint64(len(tensors) << ADDRESS_BITS)
        return converted

    def checked(self, pointers, mask, writing):
        used = pointers.data[np.broadcast_to(mask.data.astype(bool), pointers.data.shape)].view(np.int64)
        if used.size:
            tag = int(used[0]) >> ADDRESS_BITS
            key = start, size, count = tensors[tag - 1]
            index = (used - (tag << ADDRESS_BITS | start)) // size
            assert index.min() >= 0 and index.max() < count, f"out of bounds in the kernel's tensor {tag}"
            if writing and key not in writers:
                writers[key] = np.full(count, NOBODY, np.int32)
            if key in writers:
                others = writers[key][index]
                fault = "two programs write one address" if writing else "a program reads what another wrote"
                assert ((others == NOBODY) | (others == self.grid_idx[0])).all(), fault
                if writing:
                    writers[key][index] = self.grid_idx[0]
        return interpreter.TensorHandle(pointers.data & np.uint64((1 << ADDRESS_BITS) - 1), pointers.dtype)

    interpreter._implicit_cvt, executor.__call__ = tagged, launch_afresh
    builder.create_masked_load = lambda self, at, mask, *rest: load(self, checked(self, at, mask, False), mask, *rest)
    builder.create_masked_store = lambda self, at, value, mask, *rest: store(
        self, checked(self, at, mask, True), value, mask, *rest
    )


def reverse_programs(builder):
    in_order = builder.set_grid_idx
    builder.set_grid_idx = lambda self, x, y, z: in_order(self, self.grid_dim[0] - 1 - x, y, z)


def mend_bf16(interpreter):
    """It holds bf16 as integers, does arithmetic on those, and truncates to them. It has no inline assembly."""
    import triton.language as tl

    builder, handle = interpreter.InterpreterBuilder, interpreter.TensorHandle
    cast, dot, binary = builder.cast_impl, builder.create_dot, builder.binary_op

    def widened(x):
        if x.dtype.scalar != tl.bfloat16:
            return x
        return handle((x.data.astype(np.uint32) << 16).view(np.float32), tl.float32)

    def mended_cast(self, x, dtype):
        if dtype.scalar != tl.bfloat16:
            return cast(self, widened(x), dtype)
        rounded = torch.from_numpy(np.array(widened(x).data, np.float32)).bfloat16()
        return handle(rounded.view(torch.uint16).numpy(), tl.bfloat16)

    def mended_binary(self, left, right, operation):
        result = binary(self, widened(left), widened(right), operation)
        narrow = left.dtype.scalar == tl.bfloat16 and result.data.dtype != np.bool_
        return mended_cast(self, result, tl.bfloat16) if narrow else result

    def assembly(self, text, constraints, values, *rest):
        """The PTX manual allows a relative error of 2 ** -11, so every result gets all of it, with either sign."""
        assert text == "tanh.approx.f32 $0, $1;"
        exact = np.tanh(values[0].data)
        error = np.where(values[0].data.view(np.uint32) & 1, np.float32(2**-11), np.float32(-(2**-11)))
        return SimpleNamespace(get_result=lambda index: handle(exact * (1 + error), tl.float32))

    builder.cast_impl, builder.binary_op, builder.create_inline_asm = mended_cast, mended_binary, assembly
    builder.create_dot = lambda self, a, b, *rest: dot(self, widened(a), widened(b), *rest)
