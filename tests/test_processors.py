"""What the CPU kernels take a processor to have, on imitations of processors and systems that this one is not."""

import ctypes
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from llvmlite import binding

from fused_kernels.cpu import processor
from tests.kernels.parity import needs_numba
from tests.kernels.test_integers import dot_module

X86, LINUX_ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
MAC, WINDOWS_ARM = "arm64-apple-darwin24.0.0", "aarch64-pc-windows-msvc"
AVX2 = "sse sse2 sse3 ssse3 sse4.1 sse4.2 avx avx2 f16c fma"
AVX512 = f"{AVX2} avx512f avx512bw avx512vl"
VNNI = f"{AVX512} avx512vnni"
# The triple, the name and features that LLVM reports, and whether the system reports the dot product.
MACHINES = {
    "Apple Silicon": (MAC, "apple-m1", "", True),
    "Linux in a virtual machine on a Mac": (LINUX_ARM, "generic", "fp-armv8 neon crc lse", True),
    "Graviton2": (LINUX_ARM, "neoverse-n1", "fp-armv8 neon crc lse", True),
    "Raspberry Pi 4": (LINUX_ARM, "cortex-a72", "fp-armv8 neon crc", False),
    "Windows on ARM": (WINDOWS_ARM, "generic", "neon crc", True),
    "Windows on an early ARM": (WINDOWS_ARM, "generic", "neon crc", False),
    "a Mac that reports no dot product": (MAC, "apple-m1", "", False),
    "Cascade Lake": (X86, "cascadelake", VNNI, False),
    "a virtual machine with VNNI": (X86, "nocona", VNNI, False),
    "Skylake": (X86, "skylake-avx512", AVX512, False),
    "Alder Lake": (X86, "alderlake", f"{AVX2} avxvnni", False),
    "Haswell": (X86, "haswell", AVX2, False),
    "Sandy Bridge": (X86, "sandybridge", "sse sse2 sse3 ssse3 sse4.1 sse4.2 avx", False),
}
# The machine and the user's settings; then the lanes, the instruction of the integer product, and whether `fast` runs.
CASES = [
    ("Apple Silicon", {}, 4, "sdot", True),
    ("Linux in a virtual machine on a Mac", {}, 4, "sdot", True),
    ("Graviton2", {}, 4, "sdot", True),
    ("Graviton2", {"NUMBA_CPU_NAME": "generic"}, 4, "smull", True),
    ("Graviton2", {"NUMBA_CPU_FEATURES": "+dotprod,-dotprod"}, 4, "smull", True),
    ("Raspberry Pi 4", {}, 4, "smull", True),
    ("Windows on ARM", {}, 4, "sdot", True),
    ("Windows on an early ARM", {}, 4, "smull", True),
    ("a Mac that reports no dot product", {}, 4, "smull", True),
    ("Cascade Lake", {}, 16, "vpdpbusd.*zmm", True),
    ("Cascade Lake", {"NUMBA_ENABLE_AVX": "0"}, 4, "pmullw", True),
    ("Cascade Lake", {"NUMBA_CPU_NAME": "generic"}, 4, "pmullw", False),
    ("Cascade Lake", {"NUMBA_CPU_FEATURES": "+avx,+avx2,+avx512f,+avx512vnni,-fma"}, 8, "vpmaddubsw.*ymm", False),
    ("Cascade Lake", {"NUMBA_CPU_FEATURES": "+f16c,+avx2,+avx512f,+avx512vnni,-avx"}, 4, "pmullw", False),
    ("a virtual machine with VNNI", {}, 16, "vpdpbusd.*zmm", True),
    ("Skylake", {}, 16, "vpmaddubsw.*zmm", True),
    ("Alder Lake", {}, 8, "vpdpbusd.*ymm", True),
    ("Alder Lake", {"NUMBA_ENABLE_AVX": "0"}, 4, "pmullw", True),
    ("Haswell", {}, 8, "vpmaddubsw.*ymm", True),
    ("Haswell", {"FUSED_KERNELS_LANES": "16"}, 16, "pmullw", True),
    ("Sandy Bridge", {}, 8, "pmullw", False),
]
SETTINGS = "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "FUSED_KERNELS_LANES"


def imitate(machine, settings):
    """What `detect` finds there. Each system answers only its own call, with its own constants."""
    triple, name, features, dot_product = MACHINES[machine]

    def sysctlbyname(name, value, *_):
        if dot_product and name == b"hw.optional.arm.FEAT_DotProd":
            value.contents.value = 1

    def getauxval(kind):
        all_but_the_dot_product = 0xFFEFFFFF
        return 0xFFFFFFFF if dot_product and kind == 16 else all_but_the_dot_product

    system, library = "linux", SimpleNamespace(getauxval=getauxval)
    if triple == MAC:
        system, library = "darwin", SimpleNamespace(sysctlbyname=sysctlbyname)
    if triple == WINDOWS_ARM:
        system, library = "win32", SimpleNamespace(IsProcessorFeaturePresent=lambda code: dot_product and code == 43)
    with pytest.MonkeyPatch.context() as patch:
        for setting in SETTINGS:
            patch.delenv(setting, raising=False)
        for setting, value in settings.items():
            patch.setenv(setting, value)
        patch.setattr(binding, "get_process_triple", lambda: triple)
        patch.setattr(binding, "get_host_cpu_name", lambda: name)
        patch.setattr(binding, "get_host_cpu_features", lambda: dict.fromkeys(features.split(), True))
        patch.setattr(ctypes, "CDLL", lambda _: library)
        patch.setattr(sys, "platform", system)
        return processor.detect()


@needs_numba
@pytest.mark.parametrize(("machine", "settings", "lanes", "instruction", "whole_network"), CASES, ids=str)
def test_each_machine_gets_its_best_instruction_and_the_compiler_has_it(
    machine, settings, lanes, instruction, whole_network
):
    """The compiler's own target is the least of its family, so the instruction comes of the function's attributes."""
    from fused_kernels.cpu.pipeline import set_target

    found = imitate(machine, settings)
    assert (found.lanes, found.converts_halves) == (lanes, whole_network)
    module = dot_module(found.integer_form, found.lanes, found.triple)
    set_target(module.get_global("dot"), found)
    compiler = binding.Target.from_triple(found.triple).create_target_machine()
    assert re.search(instruction, compiler.emit_assembly(binding.parse_assembly(str(module))))


def test_machines_that_differ_share_no_compiled_code():
    found = {imitate(machine, settings) for machine, settings, *_ in CASES}
    assert len({each.key for each in found}) == len(found) > len(MACHINES)


@needs_numba
def test_the_kernels_keep_their_instructions_where_numbas_own_target_has_none(tmp_path):
    """Numba's target is poorer than ours in a virtual machine that it distrusts, and on an ARM that it cannot name."""
    script = """
import numba, torch
numba.config.CPU_NAME, numba.config.CPU_FEATURES = "generic", ""
from fused_kernels.cpu import compiler, peak
from fused_kernels.cpu.processor import target
peak.multiply(in_int8=True)
print(target().integer_form)
print(compiler.compile_function(peak.spin.function).library.get_asm_str())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    form, assembly = done.stdout.split("\n", 1)
    assert form == processor.target().integer_form
    assert {"VNNI": "vpdpbusd", "pairs": "vpmaddubsw", "NEON": "sdot", "portable": "mul"}[form] in assembly
