"""The search by itself: names, headings, texts in memory, and what is excluded."""

import os
import tempfile

import pytest

from reader import Documents, InputError
from reader.documents import terms
from tests.reader.documents import files
from tests.reader.documents.files import found


@pytest.mark.parametrize(
    "names",
    [
        ["max_wal_size", "wal_size_max", "max_wal_size_hint", "max-wal-size"],
        ["3.1.2", "3.2.1", "31.2", "3.1.2.1", "2.1.3"],
        ["C", "C#", "C++"],
        ["-l", "-L", "%l"],
    ],
)
def test_a_name_matches_whole(names):
    texts = [f"Notes on {name}: " + "It is long. " * number for number, name in enumerate(names)]
    documents = Documents.from_texts({"ABCDE"[number] * 3: text for number, text in enumerate(texts)})
    assert [documents.search(f"What about {name}?")[0]["passage"].split()[2] for name in names] == [
        f"{x}:" for x in names
    ]


def test_a_name_is_found_within_a_longer_one_and_raised_digits_join_nothing():
    assert {"time_zone", "3.1.2"} <= set(terms.names("Set conf.TIME_ZONE (since v3.1.2-rc1)."))
    assert Documents.from_texts({"a": "नाव दस बजे चलती है"}).search("नाव")  # its vowels are no letters to Python
    assert terms.stems("The fee² is $25¹, what's more") == ["fee", "25", "more"] and terms.names("1.5¹") == ["1.5"]


def test_a_section_about_the_question_comes_before_a_mention_and_a_copy_is_given_once():
    section = "Refunds\n-------\nWrite to the office within a month, and enclose the ticket and your bank's details."
    mention = "Tickets\n-------\nGates open at nine on weekdays. Staff there handle no refunds, as refunds take time."
    results = Documents.from_texts({"a.pdf": f"{mention}\n\n{section}", "b.pdf": mention}).search("refunds")
    assert [one["passage"].split(".")[0] for one in results] == ["Refunds", "Tickets"]
    assert results[0].keys() == {"passage", "score", "file", "page", "line", "anchor"}
    assert [results[0][key] for key in ("file", "page", "line", "anchor")] == ["a.pdf", None, 7, None]
    assert 1 > results[0]["score"] > results[1]["score"] > 0


def test_texts_in_memory_leave_nothing_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    documents = Documents.from_texts({"ferry": "It sails at noon.\ud800", "blank": " "})
    documents.update()
    assert [one["file"] for one in documents.search("When does it sail?")] == ["ferry"] and not documents.search("?")
    assert (len(documents), documents.skipped, os.listdir(tmp_path)) == (1, {"blank": "it holds no text"}, [])


def test_a_text_named_as_markdown_has_sections():
    (one,) = Documents.from_texts({"faq.md": "# Ferry\n\n## Night trips\n\nIt sails at *ten*."}).search("sails")
    assert (one["passage"], one["line"], one["anchor"]) == ("Ferry / Night trips.\nIt sails at ten.", 5, "night-trips")


def test_bad_arguments_are_named(folder):
    documents = Documents.from_texts({"a": "It sails."})
    for call, message in [
        (lambda: Documents.from_texts(["It sails."]), "dict of names and texts, got list"),
        (lambda: Documents.from_texts({"a": b"It sails."}), "got bytes under 'a'"),
        (lambda: Documents.from_texts({}), "one or more"),
        (lambda: documents.search(" "), "question is empty"),
        (lambda: documents.search("Who?", 0), "top_k"),
        (lambda: Documents(folder, exclude=[1]), "exclude must be globs"),
        (lambda: Documents(folder, exclude="*.txt"), "outside what is excluded"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_what_is_excluded_is_not_read_and_leaves_the_index(folder, read):
    files.text(folder / "deep" / "plan.draft.md", "The plan opens.")
    (folder / "link.txt").symlink_to(folder / "deep" / "library.txt")
    assert found(Documents(folder, exclude=["*.draft.md"]), "opens") == ["bakery.txt", "ferry.txt", "library.txt"]
    for pattern in ("deep", "deep/", "./deep/*", "**/deep/**", "docs/**/deep", folder / "deep"):
        assert found(Documents(folder, exclude=pattern), "opens") == ["bakery.txt", "ferry.txt"]
    assert "plan.draft.md" not in read and len(Documents(folder, exclude=f"*{folder.parent.name}*")) == 4


def test_a_file_that_is_left_out_is_not_searched_under_any_name(folder):
    key = folder / "ferry.txt"
    assert "ferry.txt" in found(Documents([folder, key]), "opens")
    (folder / "link.txt").symlink_to(key)
    (folder / "twin.txt").hardlink_to(key)
    assert found(Documents([folder, key], leave_out=[key.stat()]), "opens") == ["bakery.txt", "library.txt"]


NOTES = [
    *("The locker password is heron.", "The Wi-Fi password is samphire.", "The alarm password is plover."),
    *("Post is answered within five days.", "Email is answered within two days."),
    *("Parcels to the E.U. cost nine pounds.", "Parcels to the U.K. cost four pounds."),
    *("The HR desk is on the first floor.", "The IT desk is on the third floor, behind the lifts."),
    *("Plan B costs $30 a month.", "Plan A costs $12 a month, paid ahead."),
    *("The operator <<< feeds one word.", "Write &>file for both streams.", "The parameter $? holds the status."),
    *("A lone ! negates a test.", "This does not mean that you may sell it!"),
]


@pytest.mark.parametrize("words_only", [True, False])
def test_joined_words_small_names_and_symbols_are_found(words_only):
    documents = Documents.from_texts({"." * (1 + n): text for n, text in enumerate(NOTES)}, words_only=words_only)
    for question, word in {
        "What is the wifi password?": "samphire",
        "How soon is e-mail answered?": "two",
        "What do parcels to the UK cost?": "four",
        "Where is the IT desk?": "third",
        "What does plan A cost?": "$12",
        "What is <<<?": "feeds",
        "What does &> do?": "streams",
        "What does $? mean?": "status",
        "What does ! do?": "negates",
    }.items():
        assert word in documents.search(question)[0]["passage"], question


def test_punctuation_and_capitals_in_a_question_are_no_names():
    assert terms.asked("WHERE IS THE DESK??") == terms.asked("A desk - is it there?!") == ["desk"]


def test_both_spellings_of_a_compound_are_found_by_either():
    documents = Documents.from_texts(
        {"a": "Use the Wi-Fi.", "b": "Use the wifi.", "c": "Use a cable."}, words_only=True
    )
    for question in ("wifi", "Wi-Fi"):
        assert sorted(one["file"] for one in documents.search(question)) == ["a", "b"]
