"""In a checkout with nothing installed, this gives the folder kernels/ its import name. It is not itself installed."""

import runpy
import sys
from pathlib import Path

sys.modules.pop("fused_kernels", None)  # the package takes this module's place
runpy.run_path(str(Path(__file__).parent / "kernels" / "__init__.py"))
if __name__ == "__main__":
    runpy.run_module("fused_kernels", run_name="__main__")
