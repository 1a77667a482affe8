"""PTX's types: how the bits in a register become numbers, and how a result is rounded back to bits.

Floats of 16 bits are computed in fp32, which is wide enough that rounding a sum or a product twice changes nothing.
A packed type such as `f16x2` has a last axis of two, with the lower half first.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.ptx.parsing import PREDICATE_BITS

STORAGE = {PREDICATE_BITS: np.bool_, 8: np.uint8, 16: np.uint16, 32: np.uint32, 64: np.uint64}

_BF16_NAN = 0x7FFF
_TF32_BITS = np.uint32(0xFFFFE000)  # the tensor cores drop the lowest 13


class Type(NamedTuple):
    bits: int
    decode: Callable
    encode: Callable
    is_float: bool = False
    is_signed: bool = False  # such an integer is sign-extended into a wider register


def _native(dtype):
    dtype = np.dtype(dtype)
    bits = 8 * dtype.itemsize
    storage = np.dtype(STORAGE[bits])

    def encode(values):
        return values.astype(dtype, copy=False).view(storage)

    return Type(bits, lambda raw: raw.view(dtype), encode, dtype.kind == "f", dtype.kind == "i")


def _from_f16(raw):
    return raw.view(np.float16).astype(np.float32)


def _to_f16(values):
    return values.astype(np.float16).view(np.uint16)


def _from_bf16(raw):
    return (raw.astype(np.uint32) << 16).view(np.float32)


def _to_bf16(values):
    """To the nearest, with ties to even."""
    raw = values.astype(np.float32, copy=False).view(np.uint32)
    rounded = (raw + 0x7FFF + (raw >> 16 & 1)) >> 16
    return np.where(np.isnan(values), _BF16_NAN, rounded).astype(np.uint16)


def towards_zero(exact):
    """From float64 to float32."""
    nearest = exact.astype(np.float32)
    return (nearest.view(np.uint32) - (np.abs(nearest) > np.abs(exact))).view(np.float32)


def _packed(half):
    def decode(raw):
        return half.decode(np.ascontiguousarray(raw).view(np.uint16).reshape(*raw.shape, 2))

    def encode(values):
        return np.ascontiguousarray(half.encode(values)).view(np.uint32)[..., 0]

    return Type(32, decode, encode, half.is_float)


TYPES = {f"{kind}{bits}": _native(f"u{bits // 8}") for kind in "bu" for bits in (8, 16, 32, 64)}
TYPES |= {f"s{bits}": _native(f"i{bits // 8}") for bits in (8, 16, 32, 64)}
TYPES |= {"f32": _native(np.float32), "f64": _native(np.float64)}
TYPES |= {"f16": Type(16, _from_f16, _to_f16, True), "bf16": Type(16, _from_bf16, _to_bf16, True)}
TYPES |= {f"{half}x2": _packed(TYPES[half]) for half in ("f16", "bf16", "s16", "u16")}
TYPES["tf32"] = TYPES["f32"]._replace(decode=lambda raw: (raw & _TF32_BITS).view(np.float32))
TYPES["pred"] = Type(PREDICATE_BITS, np.asarray, np.asarray)
