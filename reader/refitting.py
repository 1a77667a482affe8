"""`ask --check FILE --fit`: the score of the user's own model, refitted on their questions and kept in its folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from reader import Documents, Reader
from reader.errors import InputError
from reader.formats.storage import check_writable, write_file
from reader.inference import fitting, scoring
from reader.inference.asking import Candidate
from reader.model import bundled
from reader.model.calibration import Mode
from reader.model.folder import CALIBRATION, CONFIG
from reader.reports import checks


def calibration_file(model: str | None) -> Path:
    """Where the weights will be written. It refuses any model but one in a folder of the user's, before the work."""
    path = Path(model or bundled.FOLDER, CALIBRATION)
    if not path.with_name(CONFIG).is_file() or path.resolve().is_relative_to(bundled.FOLDER.resolve()):
        raise InputError(
            "--fit writes into the folder of a model of your own, so name one with --model. To make one of the bundled "
            "model or of a repository's, call Reader.from_pretrained(...).save_pretrained(FOLDER)"
        )
    check_writable(path)
    return path


def refit(
    qa: Reader,
    documents: Documents,
    known: Mapping[str, Sequence[str]],
    path: Path,
    thorough: bool,
    top_k: int,
    threshold: float | None,
) -> dict[str, Any]:
    """Write the new weights, and give the measures of `checks.checked` with each question left out of its own fit.

    Every refit starts from the weights that the model came with, which stay in the file. So repeating one changes
    nothing.
    """
    mode, calibration = Mode(thorough, documents.words_only), qa._own_calibration()
    found = qa._candidates(list(known), documents, top_k, thorough)
    shown = tqdm(found, "fitting", len(known), unit="question", disable=None, leave=False)
    trials = list(map(_trial, shown, known.values()))
    if not any(any(trial.right) for trial in trials):
        raise InputError("no answer that was found is an accepted one, so there is nothing to fit the score on")
    start = calibration.original(mode)
    results = {
        question: scoring.scored(trial.found, weights, top_k)
        for question, trial, weights in zip(known, trials, fitting.held_out(trials, start), strict=True)
    }
    refitted = {**calibration.refitted, mode: fitting.fitted(trials, start)}
    write_file(path, calibration._replace(refitted=refitted).as_bytes())
    least = start.threshold if threshold is None else threshold
    return {"file": str(path)} | checks.checked(known, results.__getitem__, least)


def _trial(found: list[Candidate], accepted: Sequence[str]) -> fitting.Trial:
    """The order serves the passage as much as the answer."""
    right = [checks.is_right(one.result["answer"], accepted) for one in found]
    held = [any(checks.holds(one.result["passage"], answer) for answer in accepted) for one in found]
    return fitting.Trial(found, right, [list(map(float, right)), list(map(float, held))])
