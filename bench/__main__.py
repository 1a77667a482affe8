"""python -m bench NAME... [--base REF] [flags]

Each benchmark takes the flags that it knows, which NAME --help lists, and several run in a process each.
"""

import inspect
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from itertools import takewhile
from typing import Any

from reader.errors import InputError, run_command

# A benchmark is a function whose parameters are its flags. It gives rows, or saves them itself and gives a status.
BENCHMARKS = {
    "coattn": ("ops.public.rows", "coattention against plain PyTorch, torch.compile and two SDPA calls"),
    "charcnn": ("ops.public.rows", "the char-CNN against plain PyTorch"),
    "bilstm": ("ops.public.rows", "BiLSTM against nn.LSTM, packed and unpacked"),
    "spans": ("ops.public.rows", "the span scorer against plain PyTorch"),
    "lstm": ("ops.lstm.rows", "LSTM in place of nn.LSTM, over batch and hidden sizes"),
    "lstm-onnx": ("ops.deployed.rows", "LSTM against ONNX Runtime's, in fp32 and int8"),
    "minilm": ("ops.encoder.rows", "the transformer encoder as MiniLM-L6, against ONNX Runtime's int8 and PyTorch"),
    "roberta": ("ops.encoder.rows", "the same as RoBERTa-base"),
    "embedding": ("ops.encoder.embedding_rows", "the time to embed 1,000 passages"),
    "lstm-models": ("ops.model_shapes.rows", "LSTMs shaped like well-known models', against PyTorch and ONNX Runtime"),
    "lstm-published": ("ops.published.rows", "fuse and quantize on Resemblyzer's trained voice encoder"),
    "parity": ("ops.public.parity", "what python -m fused_kernels finds"),
    "sweep": ("ops.sweep.rows", "time the Triton kernels' candidate tiles, and keep the winners"),
    "resources": ("ops.resources.save", "each Triton kernel's registers, spills and shared memory, with no GPU"),
    "compile": ("ops.compile.rows", "fill the compilers' caches on a GPU, for the report"),
    "tests": ("ops.tests.run", "the tests that use a GPU"),
    "sanitizer": ("ops.sanitizer.rows", "the Triton kernels under compute-sanitizer"),
    "step": ("model.step.rows", "training and answering, against the same model in plain PyTorch"),
    "breakdown": ("model.inside.breakdown", "a training step's time, by operator"),
    "launches": ("model.inside.launches", "a training step's launches on a GPU, counted with none"),
    "startup": ("model.startup.rows", "time to the first training step, and peak memory"),
    "documents": ("model.step.documents", "one question over 10,000 and 100,000 words"),
    "indexing": ("model.indexing.rows", "indexing and asking a collection, and one ten times as large"),
    "extracting": ("model.extracting.speed", "filling in a table from long texts, against predict"),
    "scaling": ("model.extracting.memory", "the memory of filling in a table, by the number of files"),
    "searching": ("model.searching.rows", "embedding passages, and asking 20,000 and 200,000 of them by meaning"),
    "waiting": ("model.waiting.rows", "whole commands and calls, and asking on a busy machine"),
    "reading": ("fidelity.speed.rows", "indexing real documents, and files of ten times the size"),
    "rival": ("model.rival.save", "a reader against DistilBERT, in PyTorch and as int8 ONNX"),
    "pipeline": ("model.pipeline.rows", "thorough asking against the usual pipeline in PyTorch"),
    "accuracy": ("quality.accuracy.run", "train presets on one budget and score them; other flags go to reader.train"),
    "learning": ("quality.accuracy.learning", "the F1 of fast after seconds of training"),
    "robustness": ("quality.robustness.rows", "F1 on text as people type it, and on wrong passages"),
    "precision": ("quality.precision.save", "the answers that integers change"),
    "collection": ("quality.collection.rows", "questions over all of SQuAD dev's articles"),
    "manuals": ("quality.manuals.save", "questions about real manuals"),
    "names": ("quality.names.rows", "finding exact names in real manuals, with and without meaning"),
    "fidelity": ("fidelity.run.save", "our words of real documents, against a renderer's view of them"),
    "tables": ("quality.tables.rows", "filling in a table after learning from some rows of a labelled folder"),
    "weights": ("quality.weighing.save", "fit the weights of ask's score, or of its search"),
    "table": ("quality.table.save", "copy the token table of fast, for a machine with no network"),
}


def function_of(name: str) -> Callable[..., Any]:
    if name not in BENCHMARKS:
        raise InputError(f"there is no benchmark {name}: python -m bench lists them")
    module, _, function = BENCHMARKS[name][0].rpartition(".")
    return getattr(import_module(f"bench.{module}"), function)


def main(arguments: list[str]) -> int:
    if not (names := list(takewhile(lambda word: not word.startswith("-"), arguments))):
        print(__doc__, *(f"  {name:<14} {what}" for name, (_, what) in BENCHMARKS.items()), sep="\n")
        return 2 if {*arguments} - {"-h", "--help"} else 0
    from bench.harness import checkouts, flags, processes, results  # they bring torch, which the list can do without

    functions = {name: function_of(name) for name in names}
    about = "\n\n".join(
        f"{name}: {BENCHMARKS[name][1]}\n\n{sys.modules[x.__module__].__doc__}" for name, x in functions.items()
    )
    given = flags.parse(functions, about, arguments[len(names) :])
    if len(functions) > 1:
        commands = (processes.benchmark(name, *flags.words(given, x, *flags.COMMON)) for name, x in functions.items())
        return int(any([subprocess.run(command).returncode for command in commands]))  # noqa: C419  (all must run)

    ((name, function),) = functions.items()
    taken = inspect.signature(function).parameters
    out = given.get("out") or results.folder(name, given.get("update_profiles", False))
    if "base" in given and "base" not in taken:
        rows = checkouts.compared(given["base"], name, flags.words(given, function), given.get("turns", 2))
        return results.record(f"{name}-against-base", rows, out)
    found = function(**{key: value for key, value in (given | {"name": name, "out": out}).items() if key in taken})
    return found if isinstance(found, int) else results.record(name, found, out)


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1:]))
