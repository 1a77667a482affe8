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

# Triton reads this when it is imported, so it is decided before any test module loads.
os.environ["TRITON_INTERPRET"] = "0" if torch.cuda.is_available() else "1"
if not torch.cuda.is_available() and find_spec("triton"):
    interpreter.install()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--inductor", action="store_true", help="on a GPU, also compile with Inductor, which takes minutes"
    )


@pytest.fixture(autouse=True)
def full_precision_cudnn(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture(scope="session")
def real_data():
    """The folder with SQuAD, GloVe and published predictions, which are not part of the repository."""
    folder = Path(os.environ.get("FUSED_READER_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "dev-v1.1.json.gz").exists():
        pytest.skip("no SQuAD files: set FUSED_READER_DATA to their folder")
    return folder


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
