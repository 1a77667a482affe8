"""DistilBERT as a skilled user would run it: sorted by length, long contexts in windows, in PyTorch or int8 ONNX."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

REPOSITORY = "distilbert/distilbert-base-cased-distilled-squad"
FILES = "config.json", "model.safetensors", "tokenizer.json"

_LENGTH, _OVERLAP, _QUESTION, _ANSWER, _BATCH = 384, 128, 64, 30, 8  # four lengths in word pieces, and rows in a batch

# Without this, transformers 5.27 opens no model unless `kernels` is installed, which would fetch code from the hub.
WITHOUT_HUB_KERNELS = {"USE_HUB_KERNELS": "NO"}

Array = NDArray[Any]
Network = Callable[[Array, Array], Sequence[Array]]  # ids and mask, to start and end logits


def _model(folder: Path, **options: str) -> Any:
    os.environ.update(WITHOUT_HUB_KERNELS)
    from transformers import AutoModelForQuestionAnswering

    return AutoModelForQuestionAnswering.from_pretrained(folder, **options).eval()


def in_pytorch(folder: Path) -> Network:
    import torch

    model = _model(folder)

    @torch.inference_mode()
    def network(ids: Array, mask: Array) -> Sequence[Array]:
        return [logits.numpy() for logits in model(torch.from_numpy(ids), torch.from_numpy(mask), return_dict=False)]

    return network


def export(folder: Path, target: Path) -> None:
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = _model(folder, attn_implementation="eager")
    example = torch.ones(2, 8, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64).tril(5)
    whole = target.with_suffix(".fp32")
    axes = {name: {0: "rows", 1: "pieces"} for name in ("ids", "mask")}
    torch.onnx.export(model, example, whole, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    # Without VNNI instructions, full-range weights overflow the 16-bit sums.
    quantize_dynamic(whole, target, weight_type=QuantType.QInt8, per_channel=True, reduce_range=True)


def in_onnx(path: Path, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda ids, mask: session.run(None, {"ids": ids, "mask": mask})


def tokenizer_of(folder: Path) -> Any:
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


class Answerer:
    def __init__(self, tokenizer: Any, network: Network) -> None:
        self._tokenizer, self._network = tokenizer, network
        self._first, self._between = map(self._tokenizer.token_to_id, ("[CLS]", "[SEP]"))

    def __call__(self, questions: Sequence[str], contexts: Sequence[str]) -> list[str]:
        pieces = {text: self._tokenizer.encode(text, add_special_tokens=False) for text in {*questions, *contexts}}
        rows = []  # each window's ids, its question's number, and where its context begins in the row and in the text
        for number, (question, context) in enumerate(zip(questions, contexts, strict=True)):
            head, body = [self._first, *pieces[question].ids[:_QUESTION], self._between], list(pieces[context].ids)
            room = _LENGTH - len(head) - 1
            for start in range(0, max(1, len(body) - _OVERLAP), room - _OVERLAP):
                rows.append(([*head, *body[start : start + room], self._between], number, len(head), start))
        rows.sort(key=lambda row: len(row[0]))

        best = [(-np.inf, "")] * len(questions)
        for batch in (rows[first : first + _BATCH] for first in range(0, len(rows), _BATCH)):
            ids = np.array([row[0] + [0] * (len(batch[-1][0]) - len(row[0])) for row in batch])
            logits = self._network(ids, (ids > 0).astype(np.int64))
            for (row, number, head, start), starts, ends in zip(batch, *logits, strict=True):
                scores = starts[head : len(row) - 1, None] + ends[head : len(row) - 1]
                scores[~np.triu(np.tri(len(scores), k=_ANSWER - 1, dtype=bool))] = -np.inf
                first, last = divmod(int(scores.argmax()), len(scores))
                offsets = pieces[contexts[number]].offsets
                text = contexts[number][offsets[start + first][0] : offsets[start + last][1]]
                best[number] = max(best[number], (float(scores[first, last]), text))
        return [text for _, text in best]
