import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.data import tokens
from reader.data.tokens import answer_span, tokenize
from reader.formats.words import is_blank, split_words

# Lone surrogates included, and with enough spaces and marks that tokens meet them.
ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from(" \n_a1\u0301\u200b\ufeff中😀"))


def visible(text):
    return "".join(char for char in text if not char.isspace() and char not in "\u200b\ufeff")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A well-known inn's €14.50!", ["A", "well", "-", "known", "inn", "'", "s", "€", "14", ".", "50", "!"]),
        ("Zoe\u0308 हिन्दी", ["Zoe\u0308", "हिन्दी"]),
        ("東京はTokyo", ["東", "京", "は", "Tokyo"]),
        ("\ufeff \xa0\u200b", []),
    ],
)
def test_words(text, words):
    assert split_words(text) == words


@given(ANY_TEXT)
def test_offsets_point_at_the_words_and_only_blank_space_is_lost(text):
    found = tokenize(text)
    assert [text[start:end] for start, end in zip(found.starts, found.ends, strict=True)] == found.words
    assert (found.starts < found.ends).all() and (found.ends[:-1] <= found.starts[1:]).all()
    assert "".join(found.words) == visible(text)
    assert found.words == split_words(text)
    assert is_blank(text) == (not found.words)


@given(ANY_TEXT, ANY_TEXT.filter(visible), ANY_TEXT)
def test_a_span_is_exactly_the_tokens_that_the_answer_touches(before, answer, after):
    context = tokenize(before + answer + after + " . .")
    start, end = len(before), len(before) + len(answer)
    touched = [index for index in range(len(context)) if context.starts[index] < end and start < context.ends[index]]
    assert answer_span(context, answer, start) == (touched[0], touched[-1])


@pytest.mark.parametrize(
    ("context", "text", "start", "reason"),
    [
        ("Ada came", "Ada", 0, tokens.SHORT_CONTEXT),
        ("Ada came home", "Bo", None, tokens.NOT_IN_CONTEXT),
        ("Ada came home", "Bo", 13, tokens.PAST_CONTEXT),
        ("Ada came home", " ", 3, tokens.END_BEFORE_START),
        ("Ada came home", "", 1, tokens.END_BEFORE_START),
    ],
)
def test_filters(context, text, start, reason):
    assert answer_span(tokenize(context), text, start) == reason
    assert reason in tokens.FILTERS


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_is_split_as_any_other_text_is(text):
    assert [*split_words(text), "é"] == split_words(f"{text} é")


def test_every_combining_mark_stays_with_its_letter():
    marks = "".join(char for char in map(chr, range(0x10000)) if unicodedata.category(char).startswith("M"))
    assert split_words(f"a{marks}b") == [f"a{marks}b"]
