"""Installed beside `fused_kernels`, this keeps `import kernels` and `python -m kernels` working.

Python prefers a package to a module of the same name, so wherever the unrelated PyPI package `kernels` is installed,
it wins, and the two share no file.
"""

import runpy

from fused_kernels import alias

if __name__ == "__main__":
    runpy.run_module("fused_kernels", run_name="__main__")
else:
    alias.install()
