"""What the user asked for, checked against the run's folder, with every setting resolved that needs no data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from reader.errors import InputError
from reader.formats.settings import flag
from reader.formats.storage import check_writable
from reader.model.config import ModelConfig
from reader.model.folder import load_config, locate
from reader.model.runtime import Runtime
from reader.training import run_folder
from reader.training.checkpoint import CHECKPOINT, Checkpoint
from reader.training.defaults import new_values, resumed_values
from reader.training.ranks import Ranks
from reader.training.settings import Settings, every_value, owned_by


class Request(NamedTuple):
    given: Mapping[str, Any]  # only the settings that the user named
    values: dict[str, Any]  # also those of the recipe, or of the run that is resumed
    settings: Settings
    folder: Path
    stamp: object  # `run_folder.stamp` of the folder when the request was checked
    runtime: Runtime
    checkpoint: Checkpoint | None


def resolve(given: Mapping[str, Any], resume: bool, overwrite: bool, ranks: Ranks) -> Request:
    folder = Path(given.get("out") or _default_folder(given))
    run_folder.finish_replacing(folder)
    stamp = run_folder.stamp(folder)
    _check_request(given, folder, resume, overwrite)
    checkpoint = Checkpoint.load(folder) if resume and not run_folder.died_starting(folder) else None
    if resume:
        stored = every_value(checkpoint.settings, checkpoint.config) if checkpoint else run_folder.recorded(folder)
        values = resumed_values(stored, given, folder)
    else:
        values = new_values(given, Runtime.choose(ranks.device_name(given.get("device")), "auto", "auto").device.type)
    settings = Settings(**owned_by(Settings, {"out": str(folder)} | values))
    runtime = Runtime.choose(ranks.device_name(settings.device), settings.precision, settings.backend)
    if settings.patience and settings.train and not settings.dev:
        raise InputError("--patience needs --dev, the questions whose score it watches")
    return Request(given, values, settings, folder, stamp, runtime, checkpoint)


def _default_folder(given: Mapping[str, Any]) -> Path:
    if given.get("sample") or "init" not in given:
        return Path("runs", "sample" if given.get("sample") else given.get("model", ModelConfig.model))
    start = locate(given["init"])
    folder = Path("runs", load_config(start).model)
    return folder.with_name(f"{folder.name}-tuned") if folder.resolve() == start.resolve() else folder


def _check_request(given: Mapping[str, Any], folder: Path, resume: bool, overwrite: bool) -> None:
    if given.get("sample") and ("train" in given or "dev" in given):
        raise InputError("--sample brings its own questions, so it cannot have --train or --dev")
    for name in "vectors", "whiten":
        if "init" in given and given.get(name):
            raise InputError(f"--init uses the model's own word vectors, so it cannot have {flag(name)}")
    if "init" in given and Path(given["init"]).resolve() == folder.resolve():
        raise InputError(f"fine-tuning would replace its own starting point, {folder}: pass another --out")
    if resume and not (folder / CHECKPOINT).exists() and not run_folder.died_starting(folder):
        raise InputError(f"cannot resume: {folder} holds no checkpoint")
    if not resume and run_folder.holds_run(folder) and not overwrite:
        raise InputError(
            f"{folder} already holds a run: pass --resume to continue it, --overwrite to replace it, or another --out"
        )
    check_writable(folder / CHECKPOINT)
