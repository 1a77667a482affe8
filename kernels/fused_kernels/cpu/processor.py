"""The processor that the kernels are compiled for, and the features they may use. It needs no PyTorch or Numba.

One `Processor` both chooses the instructions and is the compiler's target, so the compiler is never asked for an
instruction that its target lacks. LLVM would abort the process.
"""

import ctypes
import hashlib
import os
import sys
from dataclasses import dataclass
from functools import cache, cached_property

from llvmlite import binding

VNNI, PAIRS, NEON, PORTABLE = "VNNI", "pairs", "NEON", "portable"
# For each vector width, the forms of the int8 product, best first, by the feature that each needs. "pairs" is the form
# for AVX2, and for AVX-512 without VNNI.
FORMS = {
    16: {"avx512vnni": VNNI, "avx512bw": PAIRS},
    8: {"avxvnni": VNNI, "avx2": PAIRS},
    4: {"dotprod": NEON},
}

# What each feature that the kernels use is built on. Turning a feature off also turns off all that is built on it.
_SSE = ("sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2")
_AVX512 = (*_SSE, "avx", "avx2", "fma", "f16c")
_BUILT_ON = {
    "avx": _SSE,
    "f16c": (*_SSE, "avx"),
    "avx2": (*_SSE, "avx"),
    "avxvnni": (*_SSE, "avx", "avx2"),
    "avx512f": _AVX512,
    "avx512bw": (*_AVX512, "avx512f"),
    "avx512vnni": (*_AVX512, "avx512f"),
    "fp-armv8": (),
    "dotprod": ("fp-armv8", "neon"),
}

_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20  # from Linux's auxvec.h, and its hwcap.h for arm64
_PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE = 43  # from Windows' winnt.h


@dataclass(frozen=True)
class Processor:
    """A target in LLVM's terms, and the number of floats in the kernels' vectors."""

    triple: str
    name: str
    features: str  # such as "+avx2,-avx512f". A later entry overrides an earlier one
    asked_lanes: int | None = None

    def has(self, feature: str) -> bool:
        """Whether the feature is turned on by name. What only the processor's name implies is not relied on."""
        for entry in reversed(self.features.split(",")):
            if entry == f"+{feature}":
                return True
            if entry.startswith("-") and entry[1:] in (feature, *_BUILT_ON[feature]):
                return False
        return False

    @cached_property
    def lanes(self) -> int:
        if self.asked_lanes:
            return self.asked_lanes
        if self.has("avx512f"):
            return 16
        return 8 if self.has("avx") else 4

    @cached_property
    def integer_form(self) -> str:
        return next((form for feature, form in FORMS[self.lanes].items() if self.has(feature)), PORTABLE)

    @cached_property
    def converts_halves(self) -> bool:
        """Whether the processor has instructions that convert between fp16 and fp32."""
        return self.has("f16c") or self.has("fp-armv8")

    @cached_property
    def key(self) -> str:
        """A short hash of the target, for file names. Code compiled under one key suits any process with that key."""
        described = f"{self.triple} {self.name} {self.features} {self.lanes}"
        return hashlib.sha256(described.encode()).hexdigest()[:12]


@cache
def target() -> Processor:
    """The processor of this process. It is found once, as code that is compiled for it stays loaded."""
    return detect()


def detect() -> Processor:
    """The processor at hand, unless NUMBA_CPU_NAME, NUMBA_CPU_FEATURES or NUMBA_ENABLE_AVX ask for another."""
    triple = binding.get_process_triple()
    on_arm = triple.startswith(("aarch64", "arm64"))
    features = ["+fp-armv8", "+neon"] if on_arm else []  # every 64-bit ARM processor has these
    if "NUMBA_CPU_FEATURES" in os.environ:
        features += os.environ["NUMBA_CPU_FEATURES"].split(",")
    elif os.environ.get("NUMBA_CPU_NAME", "").lower() != "generic":
        features += _reported_features(on_arm)
    name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    return Processor(triple, name, ",".join(filter(None, features)), _asked_lanes())


def _reported_features(on_arm: bool) -> list[str]:
    """The host's features, as "+name" or "-name".

    On x86, LLVM asks the processor itself. On ARM it misses the dot product, and on macOS it reports nothing.
    """
    present = dict(binding.get_host_cpu_features())
    if on_arm:
        present["dotprod"] = _system_reports_dot_product()
    if os.environ.get("NUMBA_ENABLE_AVX", "").strip() == "0":
        present |= {feature: False for feature in present if feature.startswith("avx")}
    return [f"{'+' if present[feature] else '-'}{feature}" for feature in sorted(present)]


def _system_reports_dot_product() -> bool:
    system = sys.platform
    if system == "linux":
        getauxval = ctypes.CDLL(None).getauxval
        getauxval.argtypes, getauxval.restype = [ctypes.c_ulong], ctypes.c_ulong
        return bool(getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP)
    if system == "darwin":
        value = ctypes.c_int(0)  # it stays 0 if the name is unknown
        size = ctypes.c_size_t(ctypes.sizeof(value))
        name = b"hw.optional.arm.FEAT_DotProd"
        ctypes.CDLL(None).sysctlbyname(name, ctypes.pointer(value), ctypes.pointer(size), None, ctypes.c_size_t(0))
        return bool(value.value)
    if system == "win32":
        return bool(ctypes.CDLL("kernel32").IsProcessorFeaturePresent(_PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE))
    return False


def _asked_lanes() -> int | None:
    """The vector width that FUSED_KERNELS_LANES asks for, if any.

    LLVM compiles any width for any processor, so the tests set it to run the widths of other machines.
    """
    asked = os.environ.get("FUSED_KERNELS_LANES")
    if not asked:
        return None
    if asked not in ("4", "8", "16"):
        raise ValueError(f"FUSED_KERNELS_LANES must be 4, 8 or 16, got {asked!r}")
    return int(asked)
