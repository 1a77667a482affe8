"""The integer product: its rounding, its kernel, and its instructions on processors that this one is not."""

import ctypes
import platform
import re

import pytest
import torch

from fused_kernels import rounding
from tests.kernels.parity import assert_identical, launches, needs_numba

WEIGHTS = {
    "normal": torch.randn,
    "uniform": lambda *shape: torch.rand(shape) - 0.5,
    "all equal": torch.ones,
    "all negative": lambda *shape: -1 - torch.rand(shape) / 50,
    "one large": lambda *shape: torch.randn(shape) + 100 * torch.eye(*shape),
    "zero": torch.zeros,
}
# The form, its lanes, a target that has it, and the instruction that must come of it.
TARGETS = [
    ("VNNI", 16, "x86_64", "cascadelake", "vpdpbusd.*zmm"),
    ("pairs", 16, "x86_64", "skylake-avx512", "vpmaddubsw.*zmm"),
    ("VNNI", 8, "x86_64", "alderlake", r"\{vex\}\s+vpdpbusd.*ymm"),
    ("pairs", 8, "x86_64", "haswell", "vpmaddubsw.*ymm"),
    ("NEON", 4, "aarch64", "neoverse-n1", r"sdot\s+v\d+\.4s"),
    ("portable", 4, "aarch64", "cortex-a53", r"smull2?\s"),
    ("portable", 4, "x86_64", "x86-64", "pmullw"),
]


@pytest.mark.parametrize("kind", WEIGHTS)
def test_rounded_weights_are_near_and_cannot_overflow_16_bits(kind):
    weight = WEIGHTS[kind](40, 77)
    rounded, scale = rounding.round_weights(weight)
    assert rounded.dtype == torch.int8 and ((rounded * scale[:, None] - weight).abs() <= 0.5001 * scale[:, None]).all()
    assert (scale <= weight.abs().amax(1) / 31 + 1e-29).all()
    for first in range(0, 77, 8):
        for four in ((0, 1, 4, 5), (2, 3, 6, 7)):
            summed = rounded[:, [first + k for k in four if first + k < 77]].int()
            assert 255 * summed.relu().sum(1).max() < 2**15 and 255 * (-summed).relu().sum(1).max() <= 2**15


def multiplied(x, rounded, scale, bias=None):
    from fused_kernels.cpu import launch, packing
    from fused_kernels.cpu.layout import PANEL, dense_scratch
    from tests.kernels.dense_kernel import dense_rows

    result = x.new_zeros(len(x), -(-len(rounded) // PANEL) * PANEL)
    layer = packing.pack_dense(packing.Matrix(rounded.numpy(), scale.numpy()), None if bias is None else bias.numpy())
    with launches("dense_rows", backend="numba"):
        launch.run(dense_rows, 1, dense_scratch(x.shape[1]), layer, x, result, len(x))
    return result[:, : len(rounded)]


@needs_numba
@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 1, 1), (3, 13, 70), (50, 130, 33)])
def test_the_kernel_gives_the_exact_sums(kind, rows, inputs, outputs):
    """With scales of 1 the result is the integer itself. The first rows are the largest that inputs can be."""
    rounded, _ = rounding.round_weights(WEIGHTS[kind](outputs, inputs))
    x = torch.randint(-127, 128, (rows, inputs)).float()
    x[:, 0], x[0], x[-1] = 127, -127, 127
    assert_identical(multiplied(x, rounded, torch.ones(outputs)).long(), x.long() @ rounded.long().T)


@needs_numba
def test_the_kernel_is_the_definition_and_hides_nothing_that_is_not_finite():
    x, weight, bias = torch.randn(7, 21) * torch.logspace(-20, 20, 7)[:, None], torch.randn(9, 21), torch.zeros(9)
    x[1], x[2, 20], x[3, 4], weight[5, 0], weight[6, 20] = 0, torch.nan, -torch.inf, torch.nan, torch.inf
    found = multiplied(x, *rounding.round_weights(weight), bias)
    assert found.isnan().equal(~torch.nn.functional.linear(x, weight).isfinite())
    torch.testing.assert_close(
        found, rounding.product(x, *rounding.round_weights(weight)), equal_nan=True, atol=0, rtol=1e-6
    )


@needs_numba
def test_weights_that_could_overflow_are_refused():
    with pytest.raises(ValueError, match="could overflow"):
        multiplied(torch.ones(1, 8), torch.full((1, 8), 33, dtype=torch.int8), torch.ones(1))


def dot_module(form, lanes, triple):
    """A module with `dot(vectors)`, which sets the first of five to their `emit_dot`."""
    from llvmlite import binding, ir

    from fused_kernels.cpu import integers

    binding.initialize_all_targets(), binding.initialize_all_asmprinters()
    vector, module = ir.VectorType(ir.IntType(32), lanes), ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [vector.as_pointer()]), "dot")
    builder = ir.IRBuilder(function.append_basic_block())
    loaded = [builder.load(builder.gep(function.args[0], [ir.IntType(32)(k)]), align=4, typ=vector) for k in range(5)]
    builder.store(integers.emit_dot(builder, form, loaded[0], loaded[1:3], loaded[3:]), function.args[0], align=4)
    builder.ret_void()
    module.triple = triple
    return module


def compiled_dot(form, lanes, triple, processor, features=""):
    from llvmlite import binding

    module = dot_module(form, lanes, triple)
    machine = binding.Target.from_triple(triple).create_target_machine(processor, features)
    return binding.parse_assembly(str(module)), machine


@needs_numba
@pytest.mark.parametrize(("form", "lanes", "family", "processor", "instruction"), TARGETS)
def test_each_form_compiles_to_its_instruction(form, lanes, family, processor, instruction):
    module, machine = compiled_dot(form, lanes, f"{family}-unknown-linux-gnu", processor)
    assert len(re.findall(instruction, machine.emit_assembly(module))) >= 2  # one for each word


@needs_numba
@pytest.mark.parametrize(("form", "lanes"), dict.fromkeys(target[:2] for target in TARGETS))
def test_each_form_that_runs_here_gives_the_same_integers(form, lanes):
    from llvmlite import binding

    from fused_kernels.cpu.layout import input_shift
    from fused_kernels.cpu.processor import FORMS, target

    here = target()
    if form != "portable" and form not in [x for needed, x in FORMS[lanes].items() if here.has(needed)]:
        pytest.skip(f"this {platform.machine()} lacks it")
    module, machine = compiled_dot(form, lanes, here.triple, here.name, here.features)
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    dot = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("dot"))
    for kind, make in WEIGHTS.items():
        weights = rounding.round_weights(make(lanes, 8))[0]
        for x in (torch.randint(-127, 128, (lanes, 8)), torch.full((lanes, 8), 127), torch.full((lanes, 8), -127)):
            start = -input_shift(form) * weights.sum(1, dtype=torch.int32)
            words = [side.view(torch.int32).T for side in ((x + input_shift(form)).to(torch.uint8), weights)]
            vectors = torch.cat([start[None], *words])
            dot(vectors.data_ptr())
            assert vectors[0].tolist() == (x * weights).sum(1).tolist(), kind
