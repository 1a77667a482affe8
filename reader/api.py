"""`Reader`, the public call: answering from a passage, asking documents, and filling in a table from them."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from reader.errors import InputError
from reader.extras import require_torch
from reader.formats import limits
from reader.formats.files import StrPath
from reader.formats.memory import as_rows, is_list
from reader.formats.records import by_role
from reader.inference.chunks import Cutting
from reader.inference.decoding import Decoding, abstention, answer
from reader.inference.opening import open_scorer
from reader.inference.scorer import Scorer
from reader.model import bundled
from reader.model.calibration import Calibration, Mode, Weights, own_calibration
from reader.model.fields import Field, fields_as_bytes, own_fields
from reader.model.folder import Model, load_model, save_model

if TYPE_CHECKING:
    from reader.documents.collection import Documents
    from reader.extraction.examples import Examples
    from reader.extraction.rows import Columns
    from reader.inference.asking import Candidate
    from reader.model.runtime import Device


class _Options(NamedTuple):
    """How a reader was opened. One that it learns is opened in the same way."""

    device: "Device" = None
    backend: str = "auto"
    precision: str = "auto"
    threads: int | None = None


_DEFAULT_OPTIONS = _Options()


class Reader:
    """Points at the answer to a question in a text. Open one with `Reader.from_pretrained`."""

    def __init__(
        self,
        scorer: Scorer,
        calibration: Calibration | None = None,
        is_bundled: bool = False,
        fields: tuple[Field, ...] = (),
        options: _Options = _DEFAULT_OPTIONS,
    ) -> None:
        self._scorer, self._calibration, self._is_bundled = scorer, calibration, is_bundled
        self._fields, self._options = fields, options

    @classmethod
    def from_pretrained(
        cls,
        model: StrPath | None = None,
        *,
        device: "Device" = None,
        backend: str = "auto",
        precision: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
    ) -> "Reader":
        """Open the bundled model, a model folder or a Hugging Face repository.

        By default `fast` answers on the CPU, and other presets on a GPU if there is one. `threads` is the most cores to
        use: by default PyTorch's setting if it has been imported, and otherwise all that are usable.

        With `precision="auto"`, `fast` reads in int8 on a CPU, and reads near-ties again in fp32. About 1 answer in
        1,000 still differs from that of "fp32". `ask` does not read near-ties again. "int8" never does, and needs a
        CPU. "bf16" is faster on a GPU, and only there can a result depend on what shares its batch. `revision` is a
        repository's branch, tag or commit.
        """
        stored, options = load_model(model, revision), _Options(device, backend, precision, threads)
        scorer, folder = open_scorer(stored, *options), stored.folder
        return cls(scorer, own_calibration(folder), folder == bundled.FOLDER, own_fields(folder), options)

    def save_pretrained(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write a folder that `from_pretrained` opens with no network, with any questions that the model has learned.

        `overwrite` lets it replace an earlier model.
        """
        calibration = self._calibration.as_bytes() if self._calibration else None
        scorer, fields = self._scorer, fields_as_bytes(self._fields) if self._fields else None
        model = Model(Path(folder), scorer.config, scorer.vocabulary, scorer.weights())
        save_model(model, overwrite, calibration, fields)

    def __call__(
        self,
        question: Any,
        context: Any = None,
        *,
        top_k: int | None = None,
        max_answer_len: int | None = None,
        handle_impossible_answer: bool = False,
        no_answer_threshold: float | None = None,
        batch_size: int | None = None,
        overlap: bool = True,
        max_seq_len: int | None = None,
        doc_stride: int | None = None,
        max_question_len: int | None = None,
        align_to_words: bool = True,
    ) -> Any:
        """A dict of `answer`, `score`, `start` and `end`, with `answer == context[start:end]`.

        Lists give a list with one result each, and a single text on one side serves every entry of the other. With no
        `context`, `question` is a row that holds both, or a table of such rows. With `top_k`, each result is a list
        of distinct spans, best first, which share no token if `overlap` is False. `score` is a probability over the
        whole context.

        Lengths count tokens, and default to the model's. `max_seq_len` shortens the windows that a long context is
        read in, and `doc_stride` is what they share. Tokens are whole words, so `align_to_words` changes nothing.

        With `handle_impossible_answer`, or a threshold, a model trained on unanswerable questions answers "" when
        score("") / (score("") + score(best span)) exceeds `no_answer_threshold`, by default 0.5.
        """
        pairs, many = _pairs(question, context)
        limits.check_decoding(top_k, max_answer_len, no_answer_threshold)
        cutting = Cutting(max_seq_len, doc_stride, max_question_len, batch_size)
        threshold = abstention(self._scorer.config, handle_impossible_answer, no_answer_threshold)
        decoding = Decoding(top_k or 1, max_answer_len, threshold, overlap)
        results = [found[0] if top_k is None else found for found in answer(self._scorer, pairs, decoding, cutting)]
        return results if many else results[0]

    def extract(
        self,
        questions: str | Iterable[str] | None,
        paths: StrPath | Iterable[StrPath],
        *,
        exclude: str | Iterable[str] | None = None,
        follow_links: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """Read the whole of each document under `paths`, and give a dict of `file` and `fields` for each in turn.

        `fields` maps each of the `questions` to a list of values, which is empty if the document does not say. None
        stands for the questions that this reader has learned. A value is a dict of `answer`, `score`, `page`, `line`,
        `anchor`, `passage`, `start` and `end`, with `answer == passage[start:end]`. A file that could not be wholly
        read also has the key `problem`, with the reason, and a warning names it.

        Whatever matches a glob in `exclude` is left out. A symbolic link that leads out of the paths is followed only
        with `follow_links`.
        """
        from reader.extraction.rows import each_row
        from reader.extraction.sources import find_sources

        return each_row(self._columns(questions), find_sources(paths, exclude, follow_links))

    def _columns(self, questions: str | Iterable[str] | None) -> "Columns":
        from reader.extraction.columns import checked_questions
        from reader.extraction.rows import Columns, fields_for, warn_of_new_questions

        if questions is None and not self._fields:
            raise InputError("this model has learned no questions: pass some, or first learn from examples")
        fields = self._fields if questions is None else fields_for(checked_questions(questions), self._fields)
        warn_of_new_questions(fields, self._fields)
        return Columns(self._scorer, fields)

    def learn(self, examples: StrPath) -> "Reader":
        """A new reader that has learned from a corrected table. This one is unchanged. It needs PyTorch.

        `examples` is a CSV file or a workbook with a column `file`, a column for each question, and five rows or more.
        An empty cell means that the document does not say. A warning names each value that is not in its document,
        and each question's expected accuracy is printed on stderr.
        """
        from reader.extraction.examples import read_examples

        require_torch("learning from examples")
        tuned, report = self._learn(read_examples(examples, self._scorer.threads))
        print(report, file=sys.stderr)
        return tuned

    def _learn(self, examples: "Examples") -> tuple["Reader", str]:
        from reader.extraction.learning import learn

        options = self._options
        learned = learn(self._scorer, examples, fields=self._fields, device=options.device, backend=options.backend)
        tuned = type(self)(open_scorer(learned.model, *options), fields=learned.fields, options=options)
        return tuned, learned.report()

    def ask(
        self,
        question: Any,
        documents: "Documents",
        top_k: int = 3,
        threshold: float | None = None,
        thorough: bool = False,
    ) -> Any:
        """Up to `top_k` distinct answers from the documents, best first. A list of questions gives a list for each.

        Each is a dict of `answer`, `score`, `file`, `page`, `line`, `anchor`, `passage`, `start` and `end`, with
        `answer == passage[start:end]`. Only a PDF or a slide has a `page`, and it has no `line`. A score estimates how
        often such an answer is right. Those under `threshold` are left out, so the list may be empty; 0 keeps all.

        With `thorough`, transformers from the hub rank the passages. A model that you named then reads the best of
        them, and RoBERTa reads in place of the bundled one. That takes about a second.
        """
        from reader.inference import asking, scoring

        limits.check_asking(top_k, threshold)
        if not isinstance(documents, asking.Documents):
            raise InputError(f"documents must be Documents(paths), got {type(documents).__name__}")
        questions = list(question) if is_list(question) else [question]
        for one in questions:
            limits.check_question(one)
        if not self._scorer.config.weighs_absence:
            warnings.warn("this model was not trained with --negatives, so it ranks passages poorly", stacklevel=2)
        weights = self._weights(documents, thorough)
        if self._mode(documents, thorough).words_only and not documents.words_only:
            documents = documents._by_words()
        least = weights.threshold if threshold is None else threshold
        found = [
            [one for one in scoring.scored(each, weights, top_k) if one["score"] >= least]
            for each in self._candidates(questions, documents, int(top_k), thorough)
        ]
        return found if is_list(question) else found[0]

    def _candidates(
        self, questions: list[str], documents: "Documents", least: int, thorough: bool
    ) -> Iterator[list["Candidate"]]:
        if thorough:
            from reader.inference.thorough import candidates as thorough_candidates

            return thorough_candidates(self._scorer, questions, documents, least, own_model=not self._is_bundled)
        from reader.inference.asking import candidates

        return candidates(self._scorer, questions, documents, least)

    def _mode(self, documents: "Documents", thorough: bool) -> Mode:
        return self._own_calibration().mode(thorough, documents.words_only)

    def _weights(self, documents: "Documents", thorough: bool) -> Weights:
        return self._own_calibration().current(self._mode(documents, thorough))

    def _own_calibration(self) -> Calibration:
        return self._calibration or Calibration()


def _pairs(question: Any, context: Any) -> tuple[list[tuple[str, str]], bool]:
    """Checked (question, context) pairs, and whether the caller gave a list."""
    if context is None:
        rows, many = as_rows(question)
        fields = [by_role(row) if isinstance(row, dict) else {"question": row} for row in rows]
        pairs: list[tuple[Any, Any]] = [(row.get("question"), row.get("context")) for row in fields]
    else:
        many, questions = is_list(question) or is_list(context), list(question) if is_list(question) else [question]
        contexts = list(context) if is_list(context) else [context] * len(questions)
        questions = questions if is_list(question) else questions * len(contexts)
        if len(questions) != len(contexts):
            raise InputError(
                f"question and context must be equally long lists, got {len(questions)} and {len(contexts)}"
            )
        pairs = list(zip(questions, contexts, strict=True))
    for index, (one_question, one_context) in enumerate(pairs):
        try:
            limits.check_question(one_question)
            limits.check_context(one_context)
        except InputError as error:
            raise InputError(f"entry {index}: {error}" if many else str(error)) from None
    return pairs, many
