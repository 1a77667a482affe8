"""Triton's interpreter, as the tests run it: quicker, and right in bf16.

It needs no compiling, so `make test` uses it for the kernels' arithmetic. Bounds and races are checked in `tests/ptx`.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from fused_kernels import backend


def install():
    from triton.runtime import interpreter

    patch_once_a_launch(interpreter)
    remember_types(interpreter)
    # It would compute a test of each integer operation for overflow, a fifth of its time, and then ignore the result.
    interpreter.interpreter_builder.options = replace(interpreter.interpreter_builder.options, sanitize_overflow=False)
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


def remember_types(interpreter):
    """For each value it works out a type and a shape from nothing, which is half of its time. Few of them differ."""
    from triton.language import core, semantic

    block, tensor, numpy_dtype = core.block_type.__init__, core.tensor.__init__, interpreter._get_np_dtype
    broadcast = semantic.TritonSemantic.broadcast_impl_value
    blocks, tensors, dtypes = {}, {}, {}

    def remembered_block(self, element, shape):
        key = element.name, *map(int, shape)
        if key not in blocks:
            block(self, element, shape)
            blocks[key] = dict(vars(self))
        vars(self).update(blocks[key])

    def remembered_tensor(self, handle, kind):
        name = getattr(kind, "name", None)
        if name not in tensors:
            tensor(self, handle, kind)
            if name is not None:
                tensors[name] = vars(self) | {"handle": None}
        else:
            vars(self).update(tensors[name], handle=handle)

    def remembered_dtype(kind):
        if kind.name not in dtypes:
            dtypes[kind.name] = numpy_dtype(kind)
        return dtypes[kind.name]

    def broadcast_unless_alike(self, left, right):
        if left.type.is_block() and right.type.is_block() and left.type.shape.values == right.type.shape.values:
            return left, right
        return broadcast(self, left, right)

    core.block_type.__init__, core.tensor.__init__ = remembered_block, remembered_tensor
    interpreter._get_np_dtype = remembered_dtype
    semantic.TritonSemantic.broadcast_impl_value = broadcast_unless_alike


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
