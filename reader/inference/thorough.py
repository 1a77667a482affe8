"""Thorough asking: two cross-encoders narrow the search's passages down, and the best of them are read.

The small cross-encoder lets the search go deeper for less than the larger would take on 40 passages.
`deepset/tinyroberta-squad2` would read in half the time, but is right a little less often.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from math import log
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reader.data.hub import fetch
from reader.data.tokens import Tokens
from reader.documents import terms
from reader.documents.collection import Documents
from reader.documents.passages import Shown
from reader.documents.ranking import Ranked
from reader.errors import InputError
from reader.extras import require
from reader.inference.asking import Candidate, Read, gathered, quoter_for
from reader.inference.quoting import Quoter
from reader.inference.scorer import Reading, Scorer, read
from reader.model.spans import ByEnds
from reader.telemetry import turn_off_telemetry

if TYPE_CHECKING:
    from reader.inference.transformer import Output, Transformer


class Source(NamedTuple):
    repository: str
    revision: str
    files: tuple[str, ...]  # of its tokenizer
    about: str
    longest: int  # tokens that it reads of a question with a passage


# fmt: off
SIFTER = Source("cross-encoder/ms-marco-TinyBERT-L2-v2", "81d1926f67cb8eee2c2be17ca9f793c7c3bd20cc",
                ("tokenizer.json",), "18 MB, Apache-2.0", 320)
RANKER = Source("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a",
                ("tokenizer.json",), "91 MB, Apache-2.0", 320)
READER = Source("deepset/roberta-base-squad2", "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
                ("vocab.json", "merges.txt"), "496 MB, by deepset, CC BY 4.0", 512)
# fmt: on

SIFTED, RANKED, READ = 100, 20, 5  # passages that each model is given
_SEARCH_WEIGHT = 0.5  # of the log of the search's share, beside a cross-encoder's logit
_LONGEST_ANSWER = 40  # tokens
_ASKS = re.compile(r"(?i)\?|\b(?:wh(?:at|ich|o|om|ose|en|ere|y)|how|is|are|was|were|do|does|did|can)\b")


class _Kept(NamedTuple):
    found: Ranked
    shown: Shown
    logit: float  # the last cross-encoder's


def candidates(
    scorer: Scorer, questions: Sequence[str], documents: Documents, least: int, own_model: bool
) -> Iterator[list[Candidate]]:
    """As `asking.candidates`. A user's `own_model` reads the best passages. RoBERTa reads for the bundled one."""
    for question in questions:
        kept = _best_passages(question, documents, least, scorer)
        asked, texts = _as_question(question), [one.shown.text for one in kept]
        if own_model:
            readings = list(read(scorer, [(asked, text) for text in texts]))
            quoter = quoter_for(question, scorer)
        else:
            readings = list(map(_reading, texts, _opened(READER).read(asked, texts, scorer.threads)))
            quoter = Quoter(question, ByEnds(), _LONGEST_ANSWER, True)
        passages = [Read(one.found, one.shown, reading, one.logit) for one, reading in zip(kept, readings, strict=True)]
        yield list(gathered(question, documents, quoter, passages))


def _best_passages(question: str, documents: Documents, least: int, scorer: Scorer) -> list[_Kept]:
    found = _about_its_name(question, documents._ranked(question, max(SIFTED, least)))
    kept = [_Kept(one, one.hit.passage.shown(scorer.vocabulary.knows), 0) for one in found]
    for source, count in ((SIFTER, RANKED), (RANKER, READ)):
        outputs = _opened(source).read(question, [one.shown.text for one in kept], scorer.threads)
        kept = [one._replace(logit=output.logits.item()) for one, output in zip(kept, outputs, strict=True)]
        kept.sort(key=lambda one: -one.logit - _SEARCH_WEIGHT * log(one.found.share))
        del kept[max(count, least) :]
    return kept


def _about_its_name(question: str, found: list[Ranked]) -> list[Ranked]:
    """If its one name heads the first passage, those that lack it go. To a transformer, db-host is like db host."""
    is_heading = bool(found) and found[0].match.named and len(set(terms.names(question))) == 1
    return [one for one in found if not (is_heading and one.match.names)]


def _as_question(text: str) -> str:
    """The reader has learned from whole questions, and finds no answer to a few keywords."""
    return text if _ASKS.search(text) else f"What is the {text.strip()}?"


def _reading(text: str, output: "Output") -> Reading:
    """The first token stands for "no answer", whose logit is made 0, as it is in our own models."""
    starts, ends = np.array(output.offsets, np.int64).reshape(-1, 2).T
    tokens = Tokens([text[start:end] for start, end in output.offsets], starts, ends)
    return Reading(text, tokens, output.logits[output.tokens] - output.logits[0])


@cache
def _opened(source: Source) -> "Transformer":
    require("thorough")
    from reader.inference.transformer import CONFIG, WEIGHTS, Transformer

    return Transformer(_folder(source, [CONFIG, WEIGHTS, *source.files]), source is not READER, source.longest)


def _folder(source: Source, files: list[str]) -> Path:
    """A revision never changes, so once it is in the hub's cache no network is needed."""
    turn_off_telemetry()
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError):
        paths = [try_to_load_from_cache(source.repository, name, revision=source.revision) for name in files]
        if all(isinstance(path, str) for path in paths):
            return Path(str(paths[0])).parent
    print(f"Fetching {source.repository} for thorough asking, once ({source.about}).", file=sys.stderr)
    try:
        return fetch(source.repository, files, "model", source.revision)
    except InputError as error:
        cause = type(error.__cause__).__name__
        raise InputError(f"cannot download {source.repository} from Hugging Face ({cause}); connect once") from None
