"""The shape of the source, and a checkout with nothing installed. `make check-install` covers the installs."""

import ast
import os
import re
import subprocess
import sys
import sysconfig
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from fused_kernels import cases

ROOT = Path(__file__).parents[1]
PACKAGES = {"fused_kernels": ROOT / "kernels" / "fused_kernels", "reader": ROOT / "reader", "bench": ROOT / "bench"}


def imports():
    """Each importing module and what it imports, as dotted names in parts."""
    for package, folder in PACKAGES.items():
        for path in folder.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    for alias in node.names:
                        name = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
                        yield (package, *path.relative_to(folder).with_suffix("").parts), tuple(name.split("."))


def test_imports_point_one_way_and_no_folders_form_a_cycle():
    order, needs = list(PACKAGES), defaultdict(set)
    for source, target in imports():
        if target[0] in PACKAGES:
            assert order.index(target[0]) <= order.index(source[0]), (source, target)
            folders = [name[:2] for name in (source, target) if name[1:] and (PACKAGES[name[0]] / name[1]).is_dir()]
            if len(set(folders)) == 2:
                needs[folders[0]].add(folders[1])
    assert ("reader", "formats") in TopologicalSorter(needs).static_order()  # it raises for a cycle


@pytest.mark.parametrize("op", cases.OPS)
def test_every_op_has_the_same_shape(op):
    present = {path.stem for path in (PACKAGES["fused_kernels"] / op).iterdir()}
    assert {"__init__", "eager", "op", "cases"} <= present and {"triton", "cpu"} & present
    assert callable(cases.of(op).check) and hasattr(cases.of(op), "LAUNCHES") == ("triton" in present)


def test_no_op_is_left_out():
    assert {path.parent.name for path in PACKAGES["fused_kernels"].glob("*/op.py")} == set(cases.OPS)


def test_one_file_of_the_kernels_uses_private_names_of_pytorch():
    paths = PACKAGES["fused_kernels"].rglob("*.py")
    assert [x.name for x in paths if re.search(r"\btorch(\.\w+)*\._[^_]", x.read_text("utf-8"))] == ["internals.py"]


ABSENT = """platformdirs pooch pyarrow xlrd tantivy loky pypdfium2 olefile turbohtml mdit_py_plugins docutils
    text_to_num latex2mathml"""


def test_a_checkout_trains_uninstalled_and_hides_no_package_named_kernels(tmp_path):
    """With -S, the libraries are found but the editable install is not. Those that a bare machine lacks are hidden."""
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / "__init__.py").write_text("theirs = True")
    script = f"""
import sys
sys.path += [{str(tmp_path)!r}, {sysconfig.get_path("purelib")!r}]
sys.modules.update(dict.fromkeys({ABSENT!r}.split()))
import kernels, reader.train
from bench.__main__ import function_of
from bench.harness.parts import PARTS
assert kernels.theirs and all(map(function_of, PARTS))
reader.train.main(["--sample", "--max-steps", "1", "--backend", "eager", "--out", {str(tmp_path / "run")!r}])
"""
    environment = os.environ | {"PYTHONPATH": "kernels", "FUSED_READER_CACHE": "", "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-S", "-c", script], cwd=ROOT, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert (tmp_path / "run" / "model.safetensors").exists() and (tmp_path / "fused-reader" / "prepared").is_dir()
