"""The call that answers questions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from reader.errors import InputError
from reader.formats import limits
from reader.formats.files import StrPath
from reader.inference.checking import checked
from reader.inference.decoding import Decoding, abstention, answer, check_count
from reader.inference.engine import Engine
from reader.model.folder import load_model
from reader.model.runtime import Runtime, expect_large_blocks


class Reader:
    """Points at the answer to a question in a text. Open one with `Reader.from_pretrained`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @classmethod
    def from_pretrained(
        cls, model: StrPath, *, device: str | torch.device | None = None, backend: str = "auto", precision: str = "fp32"
    ) -> "Reader":
        """Open a model folder or a Hugging Face repository, by default on a GPU if there is one.

        In fp32 a result does not depend on what shares its batch. `precision="bf16"` is faster on a GPU, and rounds
        enough to reorder near-ties.
        """
        return cls(open_engine(model, device, backend, precision))

    def __call__(
        self,
        question: str | Sequence[str] | Mapping[str, str] | Sequence[Mapping[str, str]],
        context: str | Sequence[str] | None = None,
        *,
        top_k: int | None = None,
        max_answer_len: int = 30,
        handle_impossible_answer: bool = False,
        no_answer_threshold: float | None = None,
        batch_size: int | None = None,
    ) -> Any:
        """A dict of `answer`, `score`, `start` and `end`, with `answer == context[start:end]`.

        Lists give a list with one result each, and a single text on one side serves every entry of the other. Dicts
        with the keys "question" and "context" work too. With `top_k`, each result is a list of distinct spans, best
        first. `max_answer_len` counts tokens. `score` is a probability over the whole context.

        With `handle_impossible_answer`, or a threshold, a model trained on unanswerable questions answers "" when
        score("") / (score("") + score(best span)) exceeds `no_answer_threshold`, by default 0.5.
        """
        pairs, many = _pairs(question, context)
        if batch_size is not None:
            check_count("batch_size", batch_size)
        threshold = abstention(self._engine, handle_impossible_answer, no_answer_threshold)
        decoding = Decoding(1 if top_k is None else top_k, max_answer_len, threshold)
        results = [found[0] if top_k is None else found for found in answer(self._engine, pairs, decoding, batch_size)]
        return results if many else results[0]


def open_engine(model: StrPath, device: str | torch.device | None, backend: str, precision: str) -> Engine:
    runtime = Runtime.choose(device, precision, backend)
    expect_large_blocks()
    network, vocabulary = load_model(model, backend)
    if runtime.device.type == "cuda":
        asked, runtime = runtime, checked(runtime, network.config, vocabulary, training=False)
        if runtime != asked:
            network, vocabulary = load_model(model, runtime.backend)
    return Engine(network.to(runtime.device), vocabulary, runtime)


def _pairs(question: Any, context: Any) -> tuple[list[tuple[str, str]], bool]:
    """Checked (question, context) pairs, and whether the caller gave a list."""
    many = _is_list(question) or _is_list(context)
    questions = list(question) if _is_list(question) else [question]
    if context is None and all(isinstance(record, Mapping) for record in questions):
        pairs = [(record.get("question"), record.get("context")) for record in questions]
    else:
        contexts = list(context) if _is_list(context) else [context] * len(questions)
        questions = questions if _is_list(question) else questions * len(contexts)
        if len(questions) != len(contexts):
            raise InputError(
                f"question and context must be equally long lists, got {len(questions)} and {len(contexts)}"
            )
        pairs = list(zip(questions, contexts, strict=True))
    for index, (one_question, one_context) in enumerate(pairs):
        try:
            limits.check_question(one_question)
            limits.check_context(one_context)
        except InputError as error:
            raise InputError(f"entry {index}: {error}" if many else str(error)) from None
    return pairs, many


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping))
