"""What the search matches: the stems of words, and names whole, such as max_wal_size, 3.1.2, --force and C#."""

import re
from itertools import filterfalse

import tantivy
from tantivy import Filter

_ASKING = "who whom whose what which when where why how many much did do does were has have had i we you can".split()  # noqa: SIM905
_ASKING += "my me our your should would could am been any there".split()  # noqa: SIM905
# Raised digits would join the word before them, and the end of "what's" is no word.
_NO_WORD = re.compile(r"[²³¹⁰⁴-⁹\ud800-\udfff]+|['’](?:s|t|m|d|re|ve|ll)\b")
_SIGNED_LETTER = re.compile(r"\b[A-Za-z](?:\+\+|#)(?!\w)")
_PART = r"[^\W²³¹⁰⁴-⁹]{1,64}+"
_NAME = re.compile(rf"(?<!\w)((?<![-/.\\])(?:--?|[%$.\\/]))?({_PART}(?:[-.]{_PART}){{0,8}})(\+\+|#)?|\$[!?#@*$]")
_MARK = re.compile(r"[-_%$\\/+#]|\.\w")
_SIGNS = frozenset("-_.%$\\/+#")  # every name has one, and no stem
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+)")


def _stemmer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (Filter.remove_long(64), Filter.lowercase(), Filter.ascii_fold(), Filter.stopword("english")):
        builder = builder.filter(step)
    return builder.filter(Filter.custom_stopword(_ASKING)).filter(Filter.stemmer("english")).build()


STEMMER = _stemmer()


def worded(text: str) -> str:
    """What `STEMMER` should be given. C# is only a name, or it would match C."""
    text = _NO_WORD.sub(" ", text) if "'" in text or not text.isascii() else text
    return _SIGNED_LETTER.sub(" ", text) if "#" in text or "++" in text else text


def stems(text: str) -> list[str]:
    return STEMMER.analyze(worded(text))


def names(text: str) -> list[str]:
    """Each name whole, and the names within it: settings.TIME_ZONE holds time_zone, and v3.1.2-rc1 holds 3.1.2."""
    found = []
    for word in filter(_MARK.search, filterfalse(str.isalnum, text.split())):  # `isalnum` is far quicker
        for match in _NAME.finditer(word):
            sign, body, tail = match.groups("")
            if sign or tail or not body:
                found.append(match[0] if len(body) == 1 and sign else match[0].lower())  # -l is not -L
            if not (body := body.lower()).isalnum():
                within = [part for part in body.split(".") if not part.isalnum()] + _VERSION.findall(body)
                found += filter(None, dict.fromkeys([body, *within]))
    return found


def is_name(term: str) -> bool:
    return not _SIGNS.isdisjoint(term)
