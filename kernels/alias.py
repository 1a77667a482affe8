"""The name `kernels`, and every name under it, for the same modules. A second copy would register the ops twice."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

_PREFIX = "fused_"


class _Alias(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        ours = name.startswith("kernels.") and sys.modules.get("kernels") is sys.modules["fused_kernels"]
        # `python -m` wants the source of `__main__`, which the usual finders give it.
        return ModuleSpec(name, self) if ours and name != "kernels.__main__" and find_spec(_PREFIX + name) else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_PREFIX + module.__name__)


def install() -> None:
    # Left to the finder, importing the folder `coattention` would replace the package's function of that name.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "fused_kernels":
            sys.modules[name.removeprefix(_PREFIX)] = module
    sys.meta_path.insert(0, _Alias())
