import gzip
import os

import pytest

from reader.errors import InputError
from reader.formats import files
from reader.formats.files import NESTING_LEVELS, parse_json, read_text

TEXT = "Zoë paid €14.\r\nThen\rshe left.\n\x0c"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "file").write_bytes(content)
        return read_text(tmp_path / "file")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_comes_back_untouched(read, encoding):
    assert read(TEXT.encode(encoding)) == read(gzip.compress(TEXT.encode(encoding))) == TEXT


def test_excels_code_page_is_read_with_a_warning(read):
    with pytest.warns(UserWarning, match="file is not UTF-8.*Windows-1252"):
        assert read(TEXT.encode("cp1252")) == TEXT


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_pipe_can_be_read():
    source, sink = os.pipe()
    os.write(sink, gzip.compress(TEXT.encode()))
    os.close(sink)
    with open(source):
        assert read_text(f"/dev/fd/{source}") == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("“Zoë”".encode() + b"\xe9", "damaged encoding; save the file as UTF-8"),
        (TEXT.encode("utf-16")[:-1], "damaged encoding"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-12], "damaged or cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (bytes(1000), "binary"),
    ],
    ids=["utf-8", "utf-16", "gzip", "png", "zeros"],
)
def test_what_is_not_text_is_refused(read, content, message):
    with pytest.raises(InputError, match=f"file: .*{message}"):
        read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_unpacked_size_is_limited(read, monkeypatch, pack):
    monkeypatch.setattr(files, "UNPACKED_BYTES", 2_000_000)
    assert len(read(pack(b"a" * 2_000_000))) == 2_000_000
    with pytest.raises(InputError, match="limit of 2,000,000 bytes"):
        read(pack(b"a" * 2_000_001))


def test_a_small_file_may_not_unpack_to_a_huge_one(read):
    with pytest.raises(InputError, match="limit of 100 times its size"):
        read(gzip.compress(b"word " * 200_000) * 870)


@pytest.mark.parametrize("text", ['<meta charset="cp1252"> €90', "# coding: cp1252\nZoë", "Ã© is how é is garbled"])
def test_utf_8_is_read_as_such_whatever_it_says_or_looks_like(read, text):
    assert read(text.encode()) == text


def test_nesting_is_limited():
    assert parse_json("[" * NESTING_LEVELS + '"[[["' + "]" * NESTING_LEVELS)
    for levels in NESTING_LEVELS + 1, 1_000_000:
        with pytest.raises(InputError, match="nested deeper"):
            parse_json("[" * levels + "]" * levels)


@pytest.mark.parametrize(
    ("text", "message"), [("", "got 0"), ("{} {}", "got 2"), ('{"a": }', "column 7"), ("9" * 5000, "digits")]
)
def test_bad_json_is_an_input_error(text, message):
    with pytest.raises(InputError, match=message):
        parse_json(text)
