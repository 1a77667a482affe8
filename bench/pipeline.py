"""Thorough asking against the usual pipeline in PyTorch: a cross-encoder ranks 40 passages, and RoBERTa reads four."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import torch

from bench.manuals import Question
from bench.results import Row
from reader import Documents, Reader
from reader.inference.thorough import RANKER, READER

_RANKED, _READ, _TIMED = 40, 4, 24
_BATCH = 4  # passages of about one length. One batch of them all would be half padding


def _in_pytorch() -> Callable[[str, Documents], None]:
    # A clone's kernels/ would hide the package of that name, which transformers needs.
    sys.path[:] = [entry for entry in sys.path if not Path(entry, "fused_kernels.py").exists()]
    from transformers import AutoModelForQuestionAnswering, AutoModelForSequenceClassification, AutoTokenizer

    (ranker, cut_for_ranker), (reader, cut_for_reader) = (
        [kind.from_pretrained(source.repository, revision=source.revision) for kind in (model, AutoTokenizer)]
        for model, source in ((AutoModelForSequenceClassification, RANKER), (AutoModelForQuestionAnswering, READER))
    )
    options = {"padding": True, "truncation": True, "return_tensors": "pt"}

    @torch.inference_mode()
    def ask(question: str, documents: Documents) -> None:
        passages, logits = sorted((one["passage"] for one in documents.search(question, _RANKED)), key=len), []
        for batch in (passages[first : first + _BATCH] for first in range(0, len(passages), _BATCH)):
            logits += ranker(**cut_for_ranker([question] * len(batch), batch, **options)).logits[:, 0].tolist()
        for _, passage in sorted(zip(logits, passages, strict=True), reverse=True)[:_READ]:
            reader(**cut_for_reader(question, passage, **options))

    return ask


def rows(qa: Reader, questions: Sequence[Question], manuals: Mapping[str, Documents]) -> Iterator[Row]:
    """The two take turns at each question. The pipeline is spared the choosing of spans."""
    askers = _in_pytorch(), lambda question, documents: qa.ask(question, documents, thorough=True)
    times = []
    for one in [questions[0], *questions[:: max(1, len(questions) // _TIMED)]]:
        times.append([_seconds(ask, one.question, manuals[one.collection]) for ask in askers])
    theirs, ours = (1000 * statistics.median(each) for each in zip(*times[1:], strict=True))
    yield {"questions": len(times) - 1, "PyTorch_ms": theirs, "thorough_ms": ours, "share": ours / theirs}


def _seconds(ask: Callable[[str, Documents], object], question: str, documents: Documents) -> float:
    began = time.perf_counter()
    ask(question, documents)
    return time.perf_counter() - began
