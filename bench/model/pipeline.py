"""Thorough asking against the usual pipeline in PyTorch: a cross-encoder ranks 40 passages, and RoBERTa reads four."""

import os
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from bench.harness.distilbert import WITHOUT_HUB_KERNELS
from bench.harness.results import Row
from bench.harness.timing import timed
from bench.quality.manuals import opened
from reader import Documents, Reader
from reader.extras import require
from reader.inference.thorough import RANKER, READER

_RANKED, _READ, _TIMED = 40, 4, 24
_BATCH = 4  # passages of about one length. One batch of them all would be half padding


def _in_pytorch() -> Callable[[str, Documents], None]:
    os.environ.update(WITHOUT_HUB_KERNELS)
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


def rows(questions: Path, manuals: Path) -> Iterator[Row]:
    """The two take turns at each question. The pipeline is spared the choosing of spans."""
    require("rival")
    askers = _in_pytorch(), partial(Reader.from_pretrained().ask, thorough=True)
    asked = opened(questions, manuals)
    chosen = [asked[0], *asked[:: max(1, len(asked) // _TIMED)]]
    times = [[timed(ask, one.question, documents) for ask in askers] for one, documents in chosen][1:]
    theirs, ours = (1000 * statistics.median(each) for each in zip(*times, strict=True))
    yield {"questions": len(times), "PyTorch_ms": theirs, "thorough_ms": ours, "share": ours / theirs}
