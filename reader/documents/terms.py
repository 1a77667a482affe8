"""What the search by words matches: the stems of words, and names whole.

A name is what stemming would spoil or drop: max_wal_size, 3.1.2, --force, C#, the operator <<<, or IT in "the IT desk".
"""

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
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+)")
_SIGNS = frozenset("_.-<>&|=*~^@%+#$!?:;/\\")
_SYMBOLS = re.compile(r"[-<>&|=*~^@%+#$!?:;/\\]++")
_OPERATOR_SIGNS, _PUNCTUATION = frozenset("<>&|=*~^@"), frozenset("-?:;/")
_BEFORE_A_WORD = " \t\n([\"'‘“`"
_LONGEST_OPERATOR = 4  # a longer run of symbols is a rule or an ornament
_CAPITALS = re.compile(r"[A-Z](?<![\w-].)(?:[A-Z]{1,5}|(?<=\w A))(?![\w-])")  # a lone A must follow a word
_COMPOUND = re.compile(r"(?<![\w./-])[^\W\d_]{1,20}+(?:[-.][^\W\d_]{1,20}+){0,3}(?:-\d{1,4}+)?(?![-.]?\w)")
_INNER_SIGN = re.compile(r"[-.]\w")
_ASKS_MEANING = re.compile(r"(?i)(\W*what do(?:es)? .*\S) mean\b")
_FINAL_MARK = re.compile(r"(?<![$?])\?\s*\Z|(?<=\$\?)\?\s*\Z")  # the question's own, which $? is not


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
    """Every name that the text holds."""
    return _identifiers(text) + _operators(text) + _small_words(text)


def is_name(term: str) -> bool:
    """Every name has a sign or is in capitals, and no stem."""
    return term.isupper() or not _SIGNS.isdisjoint(term)


def compounds(text: str) -> list[str]:
    """The words with hyphens or points in them that others write as one, such as Wi-Fi, Node.js, U.K and UTF-8."""
    words = " ".join(filter(_INNER_SIGN.search, filterfalse(str.isalnum, text.split())))
    return list(filterfalse(str.isalnum, _COMPOUND.findall(words)))


def joined_stems(text: str) -> list[str]:
    """The stems of its compounds, each written as one word."""
    return stems(as_one_word(" ".join(compounds(text))))


def as_one_word(compound: str) -> str:
    return compound.replace("-", "").replace(".", "")


def asked(question: str) -> list[str]:
    """The stems of a question's words in order, and then its names, without what only makes it a question."""
    text = _FINAL_MARK.sub("", question)
    if frame := _ASKS_MEANING.match(text):
        text = frame[1] + text[frame.end() :]
    is_shouted = text.isupper() and len(text.split()) > 1
    found = _identifiers(text) + ([] if is_shouted else _small_words(text))
    # Beside another name, a single symbol is only notation, as in "DEBUG = True".
    return stems(text) + found + [operator for operator in _operators(text) if len(operator) > 1 or not found]


def _identifiers(text: str) -> list[str]:
    """Each one whole, and those within it: settings.TIME_ZONE holds time_zone, and v3.1.2-rc1 holds 3.1.2."""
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


def _operators(text: str) -> list[str]:
    """Runs of symbols. One that touches a word, as in &>file, counts only if prose would not have it."""
    found = []
    for match in _SYMBOLS.finditer(text):
        run, (start, end) = match[0], match.span()
        if len(run) > _LONGEST_OPERATOR or run in _PUNCTUATION or run.startswith("$"):  # $? is an identifier
            continue
        stands_alone = not text[start - 1 : start].strip(_BEFORE_A_WORD) and not text[end : end + 1].isalnum()
        if stands_alone or (len(run) > 1 and not _OPERATOR_SIGNS.isdisjoint(run)):
            found.append(run)
    return found


def _small_words(text: str) -> list[str]:
    """Words that are too common to have a stem, where capitals make names of them: IT, WHO, NOT IN and Plan A."""
    return [word for word in _CAPITALS.findall(text) if not STEMMER.analyze(word)]
