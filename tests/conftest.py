import gc
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests import interpreter

# So that the commands which tests start run this checkout, installed or not.
_ROOT = Path(__file__).parents[1]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_ROOT / "kernels"), os.environ.get("PYTHONPATH")]))
# They may keep their bytecode, as an installed package has it. Otherwise each compiles the project's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

_DATA = Path(os.environ.get("FUSED_READER_DATA") or _ROOT.parent / "shared" / "data")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--inductor", action="store_true", help="on a GPU, also compile with Inductor, which takes minutes"
    )
    parser.addoption("--all-gpus", action="store_true", help="compile every kernel for every architecture")
    parser.addoption(
        "--ptx", type=int, choices=(80, 90), metavar="ARCH",
        help="run only Triton's tests, and execute the PTX that it compiles for this compute capability, such as 90",
    )  # fmt: skip


def pytest_configure(config):
    """Triton reads TRITON_INTERPRET when it is imported, so that is decided before any test module loads."""
    arch, on_gpu = config.getoption("ptx"), torch.cuda.is_available()
    os.environ["TRITON_INTERPRET"] = "0" if arch or on_gpu else "1"
    if arch and on_gpu:
        raise pytest.UsageError("--ptx runs on a CPU, so hide the GPU with CUDA_VISIBLE_DEVICES=")
    if arch:
        from tests.ptx import launches

        launches.install(arch)
    elif not on_gpu and find_spec("triton"):
        interpreter.install()


def pytest_collection_modifyitems(config, items):
    if config.getoption("ptx"):
        from tests.kernels.parity import needs_triton

        items[:] = [item for item in items if needs_triton.mark in item.iter_markers()]


def pytest_collection_finish():
    gc.freeze()  # Each full collection would otherwise walk all that torch, Numba and Triton have imported.


def pytest_sessionfinish():
    gc.unfreeze()  # Triton reports what is still alive at exit as a leak.


def pytest_terminal_summary(terminalreporter, config):
    if arch := config.getoption("ptx"):
        from tests.ptx import launches

        terminalreporter.write_line(launches.summary(arch))


@pytest.fixture(autouse=True)
def full_precision_cudnn(monkeypatch):
    """For the references that tests compare with, such as `nn.LSTM`, and for `LSTM`, which follows it."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture(scope="session")
def real_data():
    """The folder with SQuAD, GloVe and published predictions, which are not part of the repository."""
    if not (_DATA / "dev-v1.1.json.gz").exists():
        pytest.skip("no SQuAD files: set FUSED_READER_DATA to their folder")
    return _DATA


@pytest.fixture(scope="session")
def squad_for_training():
    """SQuAD's training file. It is downloaded if that folder lacks it, so a test that asks for it never skips."""
    from reader.data.download import fetch_defaults

    own = _DATA / "train-v1.1.json.gz"
    return own if own.exists() else fetch_defaults(squad=True, glove=False)["train"]


@pytest.fixture(scope="session")
def qa(private_cache):
    """The bundled model."""
    from reader import Reader
    from reader.model.bundled import NoTable

    try:
        return Reader.from_pretrained()
    except NoTable as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSED_READER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
