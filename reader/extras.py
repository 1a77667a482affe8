"""What a plain install leaves out. This imports none of it, so a command can say at once what is missing."""

from importlib.util import find_spec

from reader.errors import InputError

# By extra: what it is for, and the modules that it brings.
_EXTRAS = {
    "parquet": ("reading Parquet", "pyarrow"),
    "plot": ("drawing", "matplotlib"),
    "rival": ("this comparison", "transformers", "onnxruntime", "onnx"),
}


def missing(extra: str) -> str | None:
    """If it is not installed, a message with the command that installs it."""
    purpose, *modules = _EXTRAS[extra]
    absent = next((name for name in modules if not find_spec(name)), None)
    return absent and f'{purpose} needs {absent}: pip install "fused-reader[{extra}]"'


def require_torch(purpose: str) -> None:
    """A plain install has PyTorch, and one for answering alone does not."""
    if find_spec("torch") is None:
        raise InputError(f"{purpose} needs PyTorch: pip install torch")


def require(extra: str) -> None:
    if message := missing(extra):
        raise InputError(message)
