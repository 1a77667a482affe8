"""Prints the passages of each file in the arguments, as a line of JSON. It also runs in an older commit's files."""

import json
import sys
from pathlib import Path

from reader.documents.reading import Content, read_document


def read(root: Path, file: Path) -> Content:
    try:
        from reader.documents.linked import LinkedFiles
    except ImportError:  # Older commits open no style sheets.
        return read_document(file)
    return read_document(file, LinkedFiles([root]))


def main(root: Path, files: list[Path]) -> None:
    for file in files:
        content, found = read(root, file), []
        for passage in content.passages:
            text = passage.shown(lambda word: False).text
            found.append([passage.headings, text.partition("\n")[2] if passage.headings else text])
        print(json.dumps({"passages": found, "problem": content.problem}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
