"""Write docs/reference.md from the docstrings of the public names. `make reference` runs it."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
MODULES = "fused_kernels", "reader", "reader.metric"

_INTRODUCTION = """# Reference

This page has every public name. `make reference` writes it from the docstrings, so edit those. A command's flags are in
its `--help`."""
_LINE = 100  # A longer signature gets a line for each parameter.
_LEFT_OUT = {"extra_repr"}  # PyTorch calls it to print a module.


def page() -> str:
    """The whole page. It raises ValueError for a public name that has no docstring."""
    sections = [_INTRODUCTION]
    for module in map(import_module, MODULES):
        sections += [f"## `{module.__name__}`", _docstring(module.__name__, module)]
        for name in module.__all__:
            sections += _entry(name, getattr(module, name))
    return "\n\n".join(sections) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if not inspect.isclass(value):
        yield _signature(name, value)
        yield _docstring(name, value)
        return
    if "__init__" in vars(value) and not hasattr(value, "from_pretrained"):
        yield _signature(name, value.__init__)
    yield _docstring(name, value)
    for member, function in _members(value):
        yield f"#### `{name}.{member}`"
        if not isinstance(vars(value)[member], property):
            yield _signature(member, function)
        yield _docstring(f"{name}.{member}", function)


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    """The public methods and properties that a class defines itself."""
    for name, member in vars(kind).items():
        if name in _LEFT_OUT or (name.startswith("_") and name != "__call__"):
            continue
        if isinstance(member, property):
            yield name, member.fget
        elif inspect.isroutine(function := getattr(kind, name)):
            yield name, function


def _docstring(name: str, value: Any) -> str:
    if not value.__doc__:
        raise ValueError(f"{name} is public, and has no docstring")
    return inspect.cleandoc(value.__doc__)


def _signature(name: str, function: Any) -> str:
    """As the source has it, since `inspect` spells annotations differently in each version of Python."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(definition, ast.FunctionDef)
    parameters = _parameters(definition.args)
    result = f" -> {ast.unparse(definition.returns)}" if definition.returns and definition.name != "__init__" else ""
    text = f"{name}({', '.join(parameters)}){result}"
    if len(text) > _LINE:
        text = "\n".join([f"{name}(", *(f"    {parameter}," for parameter in parameters), f"){result}"])
    return f"```text\n{text}\n```"


def _parameters(arguments: ast.arguments) -> list[str]:
    positional = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    found = [_parameter(*pair) for pair in zip(positional, defaults, strict=True) if pair[0].arg not in ("self", "cls")]
    if arguments.vararg:
        found.append(f"*{ast.unparse(arguments.vararg)}")
    elif arguments.kwonlyargs:
        found.append("*")
    found += [_parameter(*pair) for pair in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    if arguments.kwarg:
        found.append(f"**{ast.unparse(arguments.kwarg)}")
    return found


def _parameter(argument: ast.arg, default: ast.expr | None) -> str:
    return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
