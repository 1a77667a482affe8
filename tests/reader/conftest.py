import pytest

from tests.reader import toy


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return toy.colour_file(tmp_path_factory.mktemp("data") / "colours.jsonl", 45)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Has learned to find the colour, in windows of 16 tokens, and to abstain where there is none."""
    folder = tmp_path_factory.mktemp("trained")
    data = toy.colour_file(folder / "train.jsonl", 300, words=40, unanswerable=0.25)
    lines = [f"{word} 1 0\n" for word in [*toy.COLOURS, "красный"]] + [
        f"{word} 0 1\n" for word in [*toy.FILLER, "дорога"]
    ]
    (folder / "vectors.txt").write_text("".join(lines), "utf-8")
    more = "--vectors", folder / "vectors.txt", "--max-context", 16, "--lr", 0.02, "--max-steps", 150, "--dropout", 0
    toy.train(folder / "model", data, *more)
    return folder / "model"
