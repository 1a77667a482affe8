"""Thorough asking: two cross-encoders narrow the search's passages down, and the best of them are read.

The small cross-encoder lets the search go deeper for less than the larger would take on 40 passages.
`deepset/tinyroberta-squad2` would read in half the time, but is right a little less often.
"""

import re
from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

from reader.data.pieces import TOKENIZER, WEIGHTS
from reader.data.tokens import Tokens
from reader.documents import terms
from reader.documents.collection import Documents
from reader.documents.passages import Shown
from reader.documents.ranking import Ranked
from reader.encoder import pairs
from reader.encoder.plain import Shape
from reader.encoder.pretrained import MERGES, VOCABULARY, Source, opened
from reader.inference.asking import Candidate, Read, gathered, quoter_for
from reader.inference.quoting import Quoter
from reader.inference.scorer import Reading, Scorer, read
from reader.model.spans import ByEnds

_BERT_TOKENIZER = "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66"

SIFTER = Source(
    "cross-encoder/ms-marco-TinyBERT-L2-v2",
    "81d1926f67cb8eee2c2be17ca9f793c7c3bd20cc",
    "18 MB, Apache-2.0",
    {WEIGHTS: "a0e7364ddf91ff7028f1102e1b91ac7a72e3db4061241bd84efe45c72c9af03a", TOKENIZER: _BERT_TOKENIZER},
    Shape(layers=2, heads=2, epsilon=1e-12),
    prefix="bert.",
    ends=(101, 102),
)
RANKER = Source(
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "91 MB, Apache-2.0",
    {WEIGHTS: "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae", TOKENIZER: _BERT_TOKENIZER},
    Shape(layers=6, heads=12, epsilon=1e-12),
    prefix="bert.",
    ends=(101, 102),
)
READER = Source(
    "deepset/roberta-base-squad2",
    "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "496 MB, by deepset, CC BY 4.0",
    {
        WEIGHTS: "ac5db66fdcfecb400345d09787b71009d60805ef9883451071669cf951b5e2c7",
        VOCABULARY: "06b4d46c8e752d410213d9548eb27a54db70fda0319b6271fb8d59dead5e1cab",
        MERGES: "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
    },
    Shape(layers=12, heads=12, epsilon=1e-5, first_position=2),
    prefix="roberta.",
    ends=(0, 2),
)

SIFTED, RANKED, READ = 60, 20, 5  # passages that each model is given
_RANKED_TOKENS, _READ_TOKENS = 320, 512  # of a question with a passage, that a ranker and the reader are given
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
            spans = pairs.read(opened(READER), asked, texts, _READ_TOKENS, scorer.threads)
            readings = list(map(_reading, texts, spans))
            quoter = Quoter(question, ByEnds(), _LONGEST_ANSWER, True)
        passages = [Read(one.found, one.shown, reading, one.logit) for one, reading in zip(kept, readings, strict=True)]
        yield list(gathered(question, documents, quoter, passages))


def _best_passages(question: str, documents: Documents, least: int, scorer: Scorer) -> list[_Kept]:
    found = _about_its_name(question, documents._ranked(question, max(SIFTED, least)))
    kept = [_Kept(one, one.hit.passage.shown(scorer.vocabulary.knows), 0) for one in found]
    for source, count in ((SIFTER, RANKED), (RANKER, READ)):
        logits = pairs.rank(opened(source), question, [one.shown.text for one in kept], _RANKED_TOKENS, scorer.threads)
        kept = [one._replace(logit=logit) for one, logit in zip(kept, logits, strict=True)]
        kept.sort(key=lambda one: -one.logit - _SEARCH_WEIGHT * log(one.found.share))
        del kept[max(count, least) :]
    return kept


def _about_its_name(question: str, found: list[Ranked]) -> list[Ranked]:
    """If its one name heads the first passage, those that lack it go. To a transformer, db-host is like db host."""
    names = set(filter(terms.is_name, terms.asked(question)))
    is_heading = bool(found) and found[0].match.named and len(names) == 1
    return [one for one in found if not (is_heading and one.match.names)]


def _as_question(text: str) -> str:
    """The reader has learned from whole questions, and finds no answer to a few keywords."""
    return text if _ASKS.search(text) else f"What is the {text.strip()}?"


def _reading(text: str, spans: pairs.Spans) -> Reading:
    words = [text[start:end] for start, end in zip(spans.starts.tolist(), spans.ends.tolist(), strict=True)]
    return Reading(text, Tokens(words, spans.starts, spans.ends), spans.logits)
