"""Every benchmark's flags. A benchmark has those that its function's parameters name, with their defaults."""

import argparse
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fused_kernels import cases, tuning
from reader.model.config import MODELS

COMMON = "out", "update_profiles", "base", "turns"
_FILLED = "name", "out", "rest"  # by the runner: the benchmark's name, its folder, and the flags that nobody knows


def positive(kind: type) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not (value := kind(text)) > 0:
            raise argparse.ArgumentTypeError("must be above 0")
        return value

    return number


def _anywhere(name: str) -> str:
    """A path keeps its meaning in another checkout. Any other name is a repository's, or one that the reader knows."""
    return os.path.abspath(name) if os.path.exists(name) and name not in ("glove", "none", "bundled") else name


_PATH, _SOURCE = {"type": lambda name: Path(name).absolute(), "metavar": "PATH"}, {"type": _anywhere, "metavar": "NAME"}
_SWITCH = {"action": "store_true"}
_COUNT, _MANY = {"type": positive(int), "metavar": "N"}, {"nargs": "+", "metavar": "NAME"}
_WAITS = "predict", "ask", "thorough", "file", "lists", "question", "step", "first", "busy"
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "base": ("also run it at this commit, and compare", {"metavar": "REF"}),
    "turns": ("times that each of the two runs, unless the benchmark has --rounds for that; 2 if unset", _COUNT),
    "train": ("questions to train on, such as SQuAD v1.1's", _PATH),
    "dev": ("questions to ask", _PATH),
    "data": ("labelled questions; random ones, shaped like SQuAD's, if unset", _PATH),
    "vectors": ("word vectors or a token table, as for reader.train", _SOURCE),
    "questions": ("questions about manuals, as bench/quality/manuals.py describes them", _PATH),
    "manuals": ("holds a folder for each manual", _PATH),
    "folder": ("where to save it", _PATH),
    "sheet": ("a corrected table, beside its documents; synthetic invoices if unset", _PATH),
    "sizes": ("numbers of examples to learn from", {"type": int, "metavar": "N", "nargs": "+"}),
    "last": ("score this many rows, from the end", _COUNT),
    "split": ("the files to read", {"choices": ("seen", "unseen")}),
    "only": ("formats, or parts of files' names", _MANY),
    "show": ("print each file's differences, or its passages too", {"choices": ("differences", "passages")}),
    "keep": ("keep the trained models here", _PATH),
    "model": ("a folder or a repository; the bundled model if unset", _SOURCE),
    "models": (", ".join(MODELS), _MANY | {"choices": MODELS}),
    "device": ("cpu, cuda or cuda:N; a GPU if there is one", {}),
    "hold_out": ("one training article in N is held out, and scored on", _COUNT),
    "first": ("take only the first N questions", _COUNT),
    "examples": ("train on this many, rounded up to whole batches", {"type": int, "metavar": "N"}),
    "minutes": ("train for this long", {"type": positive(float), "metavar": "X"}),
    "epochs": ("train for this many passes", _COUNT),
    "steps": ("training steps", _COUNT),
    "seconds": ("of each training run", {"type": positive(float), "metavar": "X", "nargs": "+"}),
    "batch_size": ("rows in a batch", _COUNT),
    "batches": ("training batches in a round", _COUNT),
    "rounds": ("in each of which every provider takes a turn", _COUNT),
    "measures": ("what to time", {"nargs": "+", "choices": _WAITS}),
    "task": ("what to time", {"nargs": "+", "choices": ("training", "answering")}),
    "files": ("numbers of files", _COUNT | {"nargs": "+"}),
    "batch": ("batch sizes", _COUNT | {"nargs": "+"}),
    "hidden_size": ("hidden sizes", _COUNT | {"nargs": "+"}),
    "shapes": ("parts of the names of the models whose shapes to time; all if unset", _MANY),
    "busy": ("keep every core busy with another process", _SWITCH),
    "speech": ("a folder of .wav recordings", _PATH),
    "scale": ("sizes, as multiples of the data", _COUNT | {"nargs": "+"}),
    "compile": ("time torch.compile too, which takes minutes", _SWITCH),
    "thorough": ("ask thoroughly", _SWITCH),
    "words_only": ("do not search by meaning", _SWITCH),
    "every": ("ask only one in N of SQuAD's questions", _COUNT),
    "search": ("fit the search's weights, and not the score's", _SWITCH),
    "kernels": (", ".join(tuning.CANDIDATES), _MANY | {"choices": tuning.CANDIDATES}),
    "check": ("compile and check the candidates, but time none", _SWITCH),
    "op": ("ops' folders", {"nargs": "+", "choices": cases.served_by("triton")}),
    "arch": ("compute capabilities", {"nargs": "+", "type": int, "choices": (80, 86, 89, 90, 100, 120)}),
    "dtype": ("dtypes", {"nargs": "+", "choices": ("bf16", "fp16", "fp32")}),
    "all": ("also the extreme sizes and every tuning candidate", _SWITCH),
    "parts": ("of the report, to compile for", _MANY),
}


def parser(program: str, about: str | None) -> argparse.ArgumentParser:
    """Only the flags that are given are in its result."""
    style = argparse.RawDescriptionHelpFormatter
    made = argparse.ArgumentParser(
        program, None, about, formatter_class=style, argument_default=argparse.SUPPRESS, allow_abbrev=False
    )
    where = made.add_mutually_exclusive_group()
    where.add_argument("--out", type=Path, metavar="DIR", help="for the results (default: under runs/bench)")
    where.add_argument("--update-profiles", action="store_true", help="overwrite those under profiles")
    return made


def add(made: argparse.ArgumentParser, name: str, note: str = "", required: bool = False) -> None:
    made.add_argument(_flag(name), help=_FLAGS[name][0] + note, required=required, **_FLAGS[name][1])


def parse(functions: Mapping[str, Callable[..., Any]], about: str, arguments: Sequence[str]) -> dict[str, Any]:
    made = parser(f"python -m bench {' '.join(functions)}", about)
    taken = [one for function in functions.values() for one in inspect.signature(function).parameters.values()]
    for name in dict.fromkeys([*(one.name for one in taken if one.name not in _FILLED), "base", "turns"]):
        defaults = [one.default for one in taken if one.name == name]
        required, shown = inspect.Parameter.empty in defaults, " ".join(_values(defaults[0])) if defaults else ""
        add(made, name, f" (default: {shown})" if shown and not required else "", required)
    if all(one.name != "rest" for one in taken):
        return vars(made.parse_args(arguments))
    known, rest = made.parse_known_args(arguments)
    return vars(known) | {"rest": rest}


def words(given: Mapping[str, Any], function: Callable[..., Any], *also: str) -> list[str]:
    """The flags that `function` takes, to pass on."""
    taken = inspect.signature(function).parameters
    chosen = (name for name in given if name in also or (name in taken and name not in _FILLED))
    found = [word for name in chosen for word in (_flag(name), *_values(given[name]))]
    if "rest" in taken:
        found += given.get("rest", [])
    return found


def _values(value: object) -> list[str]:
    if value is None or isinstance(value, bool):
        return []
    each = value if isinstance(value, (list, tuple)) else [value]
    return [str(x) for x in each]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
