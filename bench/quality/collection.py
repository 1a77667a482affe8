"""The articles are a folder of Markdown files. Questions about held-out training articles should be declined."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from bench.harness.articles import articles_in, indexed, questions_of, scores_of
from bench.harness.results import Row
from reader import Reader
from reader.inference import asking, scoring


def rows(
    train: Path, dev: Path, model: str | None = None, hold_out: int = 40, every: int = 1, words_only: bool = False
) -> Iterator[Row]:
    qa, articles, others = Reader.from_pretrained(model), articles_in(dev), articles_in(train)[::hold_out]
    asked = [(article.file, x) for article in articles for x in article.questions()]
    files, examples = zip(*asked[::every], strict=True)
    questions, best, first = [x.question for x in examples], [], []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        documents = indexed(Path(scratch, "dev"), articles, words_only)
        weights = qa._weights(documents, thorough=False)
        searched = documents._by_words() if qa._mode(documents, thorough=False).words_only else documents
        for found in asking.candidates(qa._scorer, questions, searched, asking.PASSAGES):
            best.append((scoring.scored(found, weights, 1) or [{"answer": "", "file": "", "score": 0}])[0])
            first.append(found[0].result["answer"] if found else "")
        foreign, passages = qa.ask([x.question for x in questions_of(others)[::every]], documents), len(documents)
    given = [found["answer"] for found in qa(questions, [x.context for x in examples])]
    answered = [index for index, found in enumerate(best) if found["score"] >= weights.threshold]
    values = {
        "passages": passages,
        "questions": len(examples),
        "F1 with the right paragraph given": scores_of(examples, given)["F1"],
        "F1 over the collection": scores_of(examples, [found["answer"] for found in best])["F1"],
        "F1 from the search's first passage": scores_of(examples, first)["F1"],
        "% with the right file": 100 * mean(Path(x["file"]).name == y for x, y in zip(best, files, strict=True)),
        "% answered at the default threshold": 100 * len(answered) / len(best),
        "F1 of those": scores_of([examples[i] for i in answered], [best[i]["answer"] for i in answered])["F1"],
        "questions about other articles": len(foreign),
        "% of those declined": 100 * mean(not found for found in foreign),
    }
    yield from ({"measure": name, "value": value} for name, value in values.items())
