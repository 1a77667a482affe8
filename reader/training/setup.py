"""From what the user asked for to all that a run starts from. Nothing is written to the run's folder here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

from torch import Tensor

from reader.data.cache import Loading, cached_corpus, fingerprint, start_loading, vectors_fingerprint
from reader.data.corpus import NO_ANSWER, Corpus, answer_room, has_unanswerable
from reader.data.download import fetch_defaults
from reader.data.hub import fetch, is_repository
from reader.data.pieces import TABLE_FILES, Pieces
from reader.data.vocabulary import Vocabulary
from reader.data.whitening import whitened
from reader.errors import InputError
from reader.formats.examples import Examples
from reader.formats.limits import ANSWER_TOKENS
from reader.formats.load import load_examples
from reader.formats.settings import flag
from reader.formats.storage import check_writable
from reader.model.config import ModelConfig
from reader.model.folder import WEIGHTS, load_config, load_model, load_tensors, load_vocabulary, locate, reading
from reader.model.parts import layout_of
from reader.model.runtime import Runtime
from reader.training import run_folder
from reader.training.checkpoint import CHECKPOINT, Checkpoint, Progress
from reader.training.defaults import configuration, inherited, new_values, resumed_values, with_length
from reader.training.ranks import Ranks
from reader.training.settings import Settings, every_value, owned_by

_PROJECTED_SIZE = 64  # 96 learned no more


@dataclass(frozen=True)
class Setup:
    settings: Settings  # with every default resolved
    folder: Path
    stamp: object  # of the folder, as it was when the request was checked
    runtime: Runtime
    config: ModelConfig
    vocabulary: Vocabulary
    corpus: Corpus
    dev: Examples | None
    fingerprints: dict[str, str | None]
    weights: Mapping[str, Tensor] | None  # to start from
    untuned: ModelConfig | None  # in a new fine-tuning run, `config` before the data changed it
    checkpoint: Checkpoint | None
    notes: list[str]  # the account of the data


def prepare(given: Mapping[str, Any], resume: bool, overwrite: bool, ranks: Ranks, loading: Loading | None) -> Setup:
    """`given` holds only the settings that the user named. `loading` is their vector file, if it is on its way."""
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

    base, vocabulary, weights = None, None, None
    if checkpoint:
        base, vocabulary, weights = checkpoint.config, load_vocabulary(folder), checkpoint.weights
    elif settings.init:
        network, vocabulary = load_model(settings.init)
        base, weights = network.config, network.state_dict()
        settings = inherited(settings, values, base)
    config = configuration(values, base)

    train, dev, vectors = _files(settings, needs_vectors=vocabulary is None)
    loading = (loading or start_loading(vectors, values.get("vector_size"))) if vectors else None
    fingerprints = {"train": fingerprint(train), "dev": fingerprint(dev) if dev else None, "vectors": None}
    if checkpoint:
        # A resumed run uses the vectors in its folder. Their source matters only if the user names one.
        if (named := given.get("vectors")) != "none":
            source = named and _vectors(named)
            fingerprints["vectors"] = vectors_fingerprint(source) if source else checkpoint.fingerprints["vectors"]
        _refuse_other_data(checkpoint, fingerprints, {"train": train, "dev": dev, "vectors": named})

    dev_examples = _labelled(dev) if dev else None
    reading_as = config.max_context, config.window_overlap, config.plain_text, settings.negatives > 0
    corpus, account = cached_corpus(train, str(fingerprints["train"]), *reading_as, settings.check_negatives)
    mined = corpus.rows["decoy"] != NO_ANSWER
    if not len(corpus.rows):
        raise InputError(f"{train}: nothing to train on; " + "; ".join(account))
    if settings.negatives and not mined.any():
        account.append("every passage answers every question, so there are no negatives to teach the model to decline")
    if loading:
        fingerprints["vectors"], vocabulary = loading()
        if settings.whiten and not isinstance(vocabulary, Pieces):
            vocabulary = whitened(vocabulary, corpus)
    vocabulary = vocabulary or Vocabulary.empty()

    untuned = config if settings.init and not checkpoint else None
    abstains = has_unanswerable(corpus) or config.abstains
    calibrated = config.calibrated if config.weighs_absence else bool(mined.any())
    config = replace(config, abstains=abstains, calibrated=calibrated)
    if not base:
        config = _for_vectors(config, vocabulary, values.get("vector_size"))
    if "max_answer_len" not in values and (room := answer_room(corpus)) > config.max_answer_len:
        config = replace(config, max_answer_len=min(room, ANSWER_TOKENS))
        account.append(f"the answers are long, so the model gives answers of up to {config.max_answer_len:,} tokens")
    notes = [f"train: {line}" for line in account + _unscored(corpus, config)]
    notes += _without_lost_best(checkpoint.progress, folder) if checkpoint else []
    notes += [f"dev: {line}" for line in (dev_examples or Examples()).describe()]
    settings = with_length(settings, runtime.device.type, int((~mined).sum()))
    return Setup(
        settings, folder, stamp, runtime, config, vocabulary, corpus, dev_examples, fingerprints, weights, untuned,
        checkpoint, notes,
    )  # fmt: skip


def _for_vectors(config: ModelConfig, vocabulary: Vocabulary, asked: int | None) -> ModelConfig:
    width = vocabulary.vectors.shape[1]
    if not isinstance(vocabulary, Pieces):
        return replace(config, vector_size=width)
    return replace(config, table_size=width, vector_size=min(width, asked or _PROJECTED_SIZE))


def _without_lost_best(progress: Progress, folder: Path) -> list[str]:
    """If the best weights are gone, no later ones should have to beat their score."""
    if progress.best_step in (None, progress.step):
        return []  # the checkpoint holds them
    try:
        with reading(folder / WEIGHTS):
            load_tensors(folder / WEIGHTS)
    except InputError as error:
        lost = f"the best model (dev F1 {progress.best_f1:.2f}, from step {progress.best_step})"
        progress.best_step, progress.best_f1, progress.evaluated_step = None, Progress.best_f1, None
        return [f"warning: {error}, so {lost} is lost, and the latest weights take its place"]
    return []


def _default_folder(given: Mapping[str, Any]) -> Path:
    if given.get("sample") or "init" not in given:
        return Path("runs", "sample" if given.get("sample") else given.get("model", ModelConfig.model))
    start = locate(given["init"])
    folder = Path("runs", load_config(start).model)
    return folder.with_name(f"{folder.name}-tuned") if folder.resolve() == start.resolve() else folder


def _unscored(corpus: Corpus, config: ModelConfig) -> list[str]:
    rows = corpus.rows
    count = len(set(rows["example"][rows["last"] - rows["first"] >= layout_of(config).longest].tolist()))
    return [f"questions left out of the loss, as their answer is longer than --max-span: {count:,}"] if count else []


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


def _files(settings: Settings, needs_vectors: bool) -> tuple[Path, Path | None, Path | None]:
    """The training, dev and vector files, downloaded where the user named none."""
    paths = {name: Path(path) for name in ("train", "dev") if (path := getattr(settings, name))}
    for path in paths.values():
        path.stat()  # a slip in a name should not wait for a download
    glove = needs_vectors and settings.vectors in (None, "glove")
    if needs_vectors and not glove and settings.vectors != "none":
        paths["vectors"] = _vectors(str(settings.vectors))
    if settings.sample:
        paths |= {name: Path(str(resources.files("reader") / "sample" / f"{name}.json")) for name in ("train", "dev")}
    paths = fetch_defaults(squad="train" not in paths, glove=glove) | paths
    return paths["train"], paths.get("dev"), paths.get("vectors")


def _vectors(name: str) -> Path:
    """A file of word vectors, or a folder with a token table."""
    if name == "glove":
        return fetch_defaults(squad=False, glove=True)["vectors"]
    if is_repository(name):
        return fetch(name, TABLE_FILES, "file or folder for --vectors")
    Path(name).stat()
    return Path(name)


def _refuse_other_data(checkpoint: Checkpoint, fingerprints: Mapping[str, Any], paths: Mapping[str, Any]) -> None:
    for name, digest in fingerprints.items():
        if digest != checkpoint.fingerprints[name]:
            before = getattr(checkpoint.settings, name) or ("the default" if checkpoint.fingerprints[name] else "none")
            raise InputError(
                f"cannot resume with other data: {flag(name)} {paths[name]} differs in content from what the run "
                f"started with ({before}); to fine-tune on new data, use --init"
            )


def _labelled(path: Path) -> Examples:
    examples = load_examples(path)
    if all(example.answers is None for example in examples):
        raise InputError(f"{path}: a dev file needs answers to score against, and this one has none")
    return examples
