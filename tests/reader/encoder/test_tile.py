"""The product's tile as it is compiled for processors that this one is not."""

import json
import re
import subprocess
import sys
from dataclasses import astuple

import pytest

from tests.test_processors import imitate

INSTRUCTIONS = {
    "Cascade Lake": "vpdpbusd.*zmm",
    "Skylake": "vpmaddubsw.*zmm",
    "Alder Lake": "vpdpbusd.*ymm",
    "Haswell": "vpmaddubsw.*ymm",
    "Apple Silicon": "sdot",
    "Graviton2": "sdot",
    "Raspberry Pi 4": "smull",
}
# A process finds its processor once, so our modules are imported afresh for each. Nothing compiled here is run.
SCRIPT = """
import json, sys
from llvmlite import binding, ir
binding.initialize_all_targets(), binding.initialize_all_asmprinters()
listings = []
for described in json.load(sys.stdin):
    for name in [name for name in sys.modules if name.startswith(("fused_kernels", "reader"))]:
        del sys.modules[name]
    from fused_kernels.cpu import processor
    found = processor.Processor(*described)
    processor.detect = lambda: found
    from fused_kernels.cpu import compiler, pipeline
    compiler.shared = lambda function: function
    from reader.encoder.kernels.product import emit_tile
    floats, number, module = ir.FloatType().as_pointer(), ir.IntType(64), ir.Module()
    kinds = [floats, number, floats, number, floats, floats, number, floats, number]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), kinds), "tile")
    pipeline.set_target(function, found)
    emit_tile(builder := ir.IRBuilder(function.append_basic_block()), *function.args)
    builder.ret_void()
    module.triple = found.triple
    machine = binding.Target.from_triple(found.triple).create_target_machine(opt=3)
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(parsed := binding.parse_assembly(str(module)), passes)
    listings.append(machine.emit_assembly(parsed))
print(json.dumps(listings))
"""


@pytest.fixture(scope="module")
def listings():
    described = json.dumps([astuple(imitate(machine, {})) for machine in INSTRUCTIONS])
    done = subprocess.run([sys.executable, "-c", SCRIPT], input=described, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(INSTRUCTIONS, json.loads(done.stdout), strict=True))


@pytest.mark.parametrize("machine", INSTRUCTIONS)
def test_the_loop_has_the_best_instruction_and_keeps_its_sums_in_registers(listings, machine):
    """One sum on the stack cost a third of the speed with AVX2."""
    blocks = re.split(r"(?m)^\.?LBB\w+:", listings[machine])
    loops = [re.split(r"\t(?:j|b\.|cbn?z)\w*\t", block)[0] for block in blocks[1:]]
    loops = [loop for loop in loops if re.search(INSTRUCTIONS[machine], loop)]
    assert loops and not any(re.search(r"%rsp|\[sp", loop) for loop in loops)
