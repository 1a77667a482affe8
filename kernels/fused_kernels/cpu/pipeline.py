"""Numba's compiler, with `processor.target()` as the target of each function that it compiles for us.

Numba's own target belongs to the whole process. It lacks the dot product on an ARM processor whose name LLVM does not
know, and AVX in a virtual machine that LLVM takes for an old one. A function's attributes override it for that
function alone, so other users of Numba notice nothing.
"""

from typing import Any

from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from fused_kernels.cpu.processor import Processor, target


def set_target(function: Any, processor: Processor) -> None:
    """Have an LLVM function compiled for this processor. llvmlite's own `add` refuses attributes that have a value."""
    set.add(function.attributes, f'"target-cpu"="{processor.name}"')
    set.add(function.attributes, f'"target-features"="{processor.features}"')


class _Lower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        set_target(self.function, target())


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "fused_kernels_lowering"
    lowering_class = _Lower


class Pipeline(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [(_Lowering if kind is NativeLowering else kind, text) for kind, text in manager.passes]
        manager.finalize()
        return [manager]
