"""What a person waits for: the first answer with an empty compile cache, and a question to `ask` on a busy machine.

The documents are the articles of a SQuAD file. The loads take turns with a quiet machine.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from bench import harness
from bench.articles import articles_in, write_folder
from bench.results import Row
from reader import Documents, Reader
from reader.errors import run_command

FIRST, QUIET = "the first answer, with an empty compile cache", "a question to ask, on a quiet machine"
_SPIN = "print(flush=True)\nwhile True: pass"
_MULTIPLY = "import torch\nx = torch.randn(512, 512)\nprint(flush=True)\nwhile True: x @ x"
LOADS = {"beside a PyTorch job": [_MULTIPLY], "beside a busy process on each core": [_SPIN] * (os.cpu_count() or 1)}
_ROUNDS, _QUESTIONS = 3, 100


def _first_answer(cache: Path) -> float:
    command = [sys.executable, "-m", "reader.predict", "--question", "Who came?", "--context", "Ines came on foot."]
    began = time.perf_counter()
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": str(cache)}, check=True, capture_output=True)
    return time.perf_counter() - began


def _asking(qa: Reader, documents: Documents, questions: Sequence[str], load: Sequence[str]) -> float:
    """The mean, as a median would hide the stalls."""
    with ExitStack() as stack:
        for program in load:
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE))
            stack.callback(process.kill)
            assert process.stdout is not None
            process.stdout.readline()
        began = time.perf_counter()
        for question in questions:
            qa.ask(question, documents)
        return (time.perf_counter() - began) / len(questions)


def rows(dev: Path) -> Iterator[Row]:
    qa, articles = Reader.from_pretrained(device="cpu"), articles_in(dev)
    questions = [example.question for article in articles for example in article.questions()]
    questions = questions[:: max(1, len(questions) // _QUESTIONS)]
    with tempfile.TemporaryDirectory() as name:
        documents = Documents(write_folder(Path(name, "articles"), articles), Path(name, "index"))
        qa.ask(questions, documents)
        yield {"measure": FIRST, "ms": 1000 * _first_answer(Path(name, "cache"))}
        loads = {QUIET: [], **LOADS}
        rounds = [[_asking(qa, documents, questions, load) for load in loads.values()] for _ in range(_ROUNDS)]
        for index, measure in enumerate(loads):
            ratios, seconds = [x[index] / x[0] for x in rounds], statistics.median(x[index] for x in rounds)
            yield {"measure": measure, "ms": 1000 * seconds, "times_quiet": statistics.median(ratios)}


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--dev", type=Path, required=True, metavar="FILE", help="SQuAD v1.1's dev set")
    args = parser.parse_args()
    return harness.record("waiting", rows(args.dev), args.out)


if __name__ == "__main__":
    run_command(main)
