"""Text normalisation for a model with `plain_text`, so that it reads alike the many ways to type the same thing."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from reader.data.tokens import Tokens, tokenize
from reader.formats.words import split_words

_STRAIGHT = str.maketrans(dict.fromkeys("‘’‚‛′`´", "'") | dict.fromkeys("“”„‟″«»", '"') | dict.fromkeys("‐‑‒−", "-"))
# Twenty capitals with no lower-case letter among them are a heading or emphasis, and not a few initialisms.
_CAPITALS = re.compile(r"[A-Z](?:[^A-Za-z]{0,8}+[A-Z]){19,}(?![a-z])|\A(?=[^a-z]*+\Z).*", re.DOTALL)
_BREAK = re.compile(r"\xad\s*|-[ \t]*\r?\n\s*")


def question_words(text: str, plain: bool) -> list[str]:
    """Split a question into words. With `plain`, it is lower-cased and loses its final question mark."""
    if not plain:
        return split_words(text)
    return split_words(text.lower().replace("\xad", "").rstrip().rstrip("?？")) or split_words(text)


def context_tokens(text: str, plain: bool, knows: Callable[[str], bool] = lambda word: False) -> Tokens:
    """Tokenise a context.

    With `plain`, long stretches in capitals are lower-cased, and a word that is hyphenated across lines is one token.
    """
    tokens = tokenize(text)
    if not plain:
        return tokens
    for stretch in _CAPITALS.finditer(text):
        first, end = tokens.starts.searchsorted(stretch.span())
        tokens.words[first:end] = map(str.lower, tokens.words[first:end])
    return _mended(text, tokens, knows) if _BREAK.search(text) else tokens


def _mended(text: str, tokens: Tokens, knows: Callable[[str], bool]) -> Tokens:
    """Join the halves of words that are hyphenated across lines.

    A hyphen at a line's end may belong to the word. So it is dropped only if it is a soft hyphen, or if the joined word
    is in the vocabulary or elsewhere in the text.
    """
    words, ends, kept = tokens.words, tokens.ends.copy(), np.ones(len(tokens), bool)
    seen = set(map(str.lower, words))
    for found in reversed(list(_BREAK.finditer(text))):
        left = int(tokens.starts.searchsorted(found.start())) - 1
        right = left + 2
        if left < 0 or right >= len(words) or (tokens.ends[left], tokens.starts[right]) != found.span():
            continue
        whole = words[left] + words[right]
        if whole.isalpha() and len(whole) < 64 and (found[0][0] != "-" or whole.lower() in seen or knows(whole)):
            words[left], ends[left] = whole, ends[right]
            kept[left + 1 : right + 1] = False
    return Tokens([word for word, keep in zip(words, kept, strict=True) if keep], tokens.starts[kept], ends[kept])


def straightened(words: list[str]) -> list[str]:
    """The words with ASCII quotes and hyphens, and with ligatures and full-width letters replaced (NFKC)."""
    return [word if word.isascii() else unicodedata.normalize("NFKC", word.translate(_STRAIGHT)) for word in words]


def unaccented(words: list[str]) -> list[str]:
    return [
        word if word.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)) for word in words
    ]
