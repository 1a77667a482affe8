"""Whether what thorough asking needs is installed. This imports none of it, so a command can say so at once."""

from importlib.util import find_spec

from reader.errors import InputError


def require_thorough() -> None:
    for name in ("onnxruntime", "onnx"):
        if not find_spec(name):
            raise InputError(
                f'thorough asking needs {name}. Install it with: pip install "fused-reader[thorough]", '
                'or in a clone: pip install ".[thorough]"'
            )
