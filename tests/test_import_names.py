"""The kernels under their two names, with nothing installed. `make check-install` covers the installs."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

SAME = """
import pickle, kernels.coattention.eager, kernels.selfcheck, fused_kernels.selfcheck
from kernels import BiLSTM, coattention
from kernels.launch import counts
assert kernels is fused_kernels and callable(coattention) and counts is fused_kernels.launch.counts
assert sys.modules["kernels.selfcheck"] is sys.modules["fused_kernels.selfcheck"]
assert pickle.loads(b"ckernels.lstm\\nBiLSTM\\n.") is BiLSTM
"""


def python(folder, script):
    """With -S, the libraries are found but the project's editable install is not."""
    start = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})\n"
    done = subprocess.run([sys.executable, "-S", "-c", start + script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("first", ["kernels", "fused_kernels"])
def test_a_checkout_loads_the_code_once(first):
    python(ROOT, f"import {first}\n{SAME}")


def test_an_install_answers_to_the_old_name_only_where_it_is_free(tmp_path):
    shutil.copytree(ROOT / "kernels", tmp_path / "fused_kernels", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "kernels.py", tmp_path)
    python(tmp_path, SAME)
    (tmp_path / "kernels").mkdir()
    for name in ("__init__", "launch"):
        (tmp_path / f"kernels/{name}.py").write_text("theirs = True")
    python(tmp_path, "from fused_kernels import LSTM; import kernels.launch; assert kernels.launch.theirs")


def test_every_package_is_listed_for_installing():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [path for top in ("bench", "kernels", "reader") for path in (ROOT / top).rglob("__init__.py")]
    assert {name.removeprefix("fused_") for name in listed} == {
        ".".join(x.relative_to(ROOT).parent.parts) for x in found
    }
