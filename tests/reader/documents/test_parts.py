"""The index is made of parts: a change writes one of them, and no search can tell how they were cut."""

import math
import random
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations_with_replacement

import numpy as np
import pytest

from reader import Documents, Reader
from reader.documents import checked, terms, writing
from reader.documents.encoding import hash_of
from tests import windows
from tests.reader.documents import files
from tests.reader.documents.files import held

WORDS = "ferry bakery library pool harbour ticket winter summer gate clock max_size --force 3.1.2".split()  # noqa: SIM905

pytestmark = pytest.mark.usefixtures("no_workers", "noting")


def write(path, seed, sections=4):
    """Few words and short passages, so that many scores are equal."""
    draw = random.Random(seed)
    bodies = (" ".join(draw.choices(WORDS, k=draw.choice([2, 3, 30]))) for _ in range(sections))
    return files.text(path, "".join(f"# {draw.choice(WORDS[:3])}\n\n{body}\n\n" for body in bodies))


def test_results_do_not_depend_on_the_parts_or_on_the_updates(tmp_path, monkeypatch):
    monkeypatch.setattr("reader.documents.index._LEAST_COSINE", 0)  # or no random vector would be near
    folder, draw = tmp_path / "docs", random.Random(0)
    for number in range(30):
        write(folder / f"{number}.md", number)
    with monkeypatch.context() as patch:
        patch.setattr(writing, "_PART_BYTES", 2500)
        updated = Documents(folder, tmp_path / "updated")
        for step in range(25):
            path = write(folder / f"{draw.randrange(60)}.md", step % 5, draw.randint(1, 4))
            if step % 4 == 0:
                path.unlink()
            updated.update()
    fresh = Documents(folder, tmp_path / "fresh")
    assert len(fresh._index.parts) == 1 and len(updated._index.parts) > 5
    for question in (" ".join(draw.sample(WORDS, 1 + number % 4)) for number in range(30)):
        assert updated.search(question, 50) == fresh.search(question, 50) != []
        for count in (1, 7):
            asked = fresh._index.terms(question)
            assert updated._index.search(asked, count) == fresh._index.search(asked, 1000)[:count]


def test_scores_are_those_of_bm25():
    draw = random.Random(1)
    texts = [" ".join(draw.choices(WORDS[:10], k=draw.randint(1, 9))) for _ in range(40)] + ["ferry " * 240]
    index = Documents.from_texts({"." * (1 + number): text for number, text in enumerate(texts)})._index
    bags, asked = [Counter(terms.stems(text)) for text in texts], terms.stems("ferry gate")
    mean, expected = np.mean([bag.total() for bag in bags]), np.zeros(len(bags))
    for term in asked:
        holders = sum(term in bag for bag in bags)
        rarity = math.log(1 + (len(bags) - holders + 0.5) / (holders + 0.5))
        expected += [rarity * 2.2 * bag[term] / (bag[term] + 1.2 * (0.25 + 0.75 * bag.total() / mean)) for bag in bags]
    found = {len(hit.file) - 1: hit.score for hit in index.search(asked, 100)}
    assert found == pytest.approx({number: score for number, score in enumerate(expected) if score}, rel=1e-12)


@pytest.mark.parametrize("change", ["edit", "deletion"])
def test_a_change_writes_a_small_share_of_the_index_and_leaves_no_trace(tmp_path, monkeypatch, change):
    monkeypatch.setattr(writing, "_PART_BYTES", 5000)
    for number in range(100):
        write(tmp_path / "docs" / f"{number}.md", number)
    secret = files.text(tmp_path / "docs" / "50.md", "The code is zqxjvkwpfh.")
    documents = Documents(tmp_path / "docs", place := tmp_path / "index")
    before, old = set(place.glob("search/*")), held(place)
    secret.unlink()
    if change == "edit":
        files.text(secret, "The code is gone.")
    documents.update()
    assert sum(path.stat().st_size for path in set(place.glob("search/*")) - before) < len(old) / 5
    for trace in (b"zqxjvkwpfh", np.uint64(hash_of("zqxjvkwpfh")).tobytes()):
        assert trace in old and trace not in held(place)


def test_additions_do_not_pile_up_parts_and_a_damaged_one_is_mended_when_it_is_merged(tmp_path):
    for number in range(12):
        write(tmp_path / "docs" / f"{number}.md", number, 100)
        documents = Documents(tmp_path / "docs", tmp_path / "index")
        for part in tmp_path.glob("index/search/*") if number == 5 else ():
            with part.open("r+b") as file:
                file.seek(-1, 2)
                file.write(b"\xff")
    assert len(documents) == 1200 and len(list(tmp_path.glob("index/search/*"))) == 4
    assert all(part.arrays.is_valid() for part in documents._index.parts)


def test_any_damage_to_a_file_of_arrays_is_noticed(monkeypatch):
    monkeypatch.setattr(checked, "_BLOCK_BYTES", 16)
    arrays = {
        "odd": np.arange(5, dtype=np.uint8),
        "none": np.zeros(0, np.uint16),
        "wide": np.arange(9, dtype=np.uint64),
    }
    content = checked.packed(arrays)
    for name, array in arrays.items():
        for start, stop in combinations_with_replacement(range(len(array) + 1), 2):
            assert checked.CheckedArrays(content).read(name, start, stop).tolist() == array[start:stop].tolist()
    for at in range(len(content)):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :], bytes(at)):
            with pytest.raises(checked.Damaged):
                list(map(checked.CheckedArrays(damaged).read, arrays))


def test_the_index_holds_no_file_in_tantivys_format(folder, tmp_path):
    """Each of those ends in a footer with a version and a checksum, whose layout tantivy may change."""
    Documents(folder, place := tmp_path / "index")
    assert b"ferry" in held(place) and b'"index_format_version"' not in held(place)


@pytest.mark.parametrize("system", ["this", "windows"])
def test_a_search_during_updates_sees_one_state_or_another(tmp_path, monkeypatch, system):
    def renew(version):
        for path in tmp_path.glob("docs/*"):
            path.unlink()
        for name in "abc":
            files.text(tmp_path / "docs" / f"{name}{version}.txt", f"Gate {name}{name} opens in version {version}")

    def searching():
        versions = set()
        while not done.is_set():
            results = documents.search("When does the gate open?")
            (version,) = {one["passage"].split()[-1] for one in results}
            assert [one["file"][-len(version) - 4 :] for one in results] == [f"{version}.txt"] * 3
            versions.add(version)
            seen.set()
        return versions

    renew(100)
    documents, done, seen = Documents(tmp_path / "docs", tmp_path / "index"), threading.Event(), threading.Event()
    if system == "windows":
        windows.imitate(monkeypatch)
    with ThreadPoolExecutor(1) as pool:
        searcher = pool.submit(searching)
        try:
            for version in range(101, 107):
                renew(version)
                documents.update()
                for _ in range(2):  # the second search began after the update, so the files may change again
                    seen.clear()
                    assert seen.wait(10) or searcher.result()
        finally:
            done.set()
    assert searcher.result() >= set(map(str, range(101, 107)))


def test_an_answer_is_cited_and_scored_in_the_state_that_was_searched(model, tmp_path, monkeypatch):
    wall = files.text(tmp_path / "docs" / "wall.txt", "a red wall")
    qa, documents = Reader.from_pretrained(model), Documents(wall.parent)
    expected, search = qa.ask("Which wall?", documents, threshold=0), documents._ranked

    def overtaken(*arguments):
        found = search(*arguments)
        files.text(wall.rename(wall.with_name("door.txt")), "a green door")
        documents.update()
        return found

    monkeypatch.setattr(documents, "_ranked", overtaken)
    assert qa.ask("Which wall?", documents, threshold=0) == expected != []


def test_searching_a_ready_index_imports_nothing_that_only_indexing_needs(folder, tmp_path):
    Documents(folder, tmp_path / "index")
    script = "import sys, reader; assert reader.Documents(*sys.argv[1:]).search('ferry'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, folder, tmp_path / "index"], capture_output=True, check=True)
    unwanted = "torch loky multiprocessing tqdm filelock pypdfium2 lxml turbohtml markdown_it docutils anydoc"
    assert not set(unwanted.split()) & set(done.stdout.decode().split())
