"""From what the user asked for to all that a run starts from. Nothing is written to the run's folder here."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from importlib import resources
from pathlib import Path
from typing import Any

from torch import Tensor

from reader.data.cache import VectorLoader, cached_corpus, fingerprint
from reader.data.corpus import Corpus, has_unanswerable
from reader.data.download import fetch_defaults
from reader.data.vocabulary import Vocabulary
from reader.errors import InputError
from reader.formats.examples import Examples
from reader.formats.load import load_examples
from reader.formats.storage import check_writable
from reader.model.config import ModelConfig
from reader.model.folder import load_model, load_vocabulary
from reader.model.presets import LENGTHS, ON_A_GPU, PRESETS, Length
from reader.model.runtime import Runtime
from reader.training import run_folder
from reader.training.checkpoint import CHECKPOINT, Checkpoint
from reader.training.ranks import Ranks
from reader.training.settings import MODEL_SHAPE, Settings, flag

# Chosen so that the sample is learned in about a minute on two cores.
_SAMPLE: dict[str, Any] = {"vectors": "none", "batch_size": 16, "lr": 0.002}
_SAMPLE_EPOCHS, _EPOCHS = 24, 10
_LENGTHS = ("epochs", "max_steps", "minutes")
# These fix the model, the optimiser's state or the order of the data.
_FIXED_ON_RESUME = (*MODEL_SHAPE, "max_context", "window_overlap", "empty_windows", "batch_size", "optimizer", "seed")


@dataclass(frozen=True)
class Setup:
    settings: Settings  # with every default resolved
    folder: Path
    runtime: Runtime
    config: ModelConfig
    vocabulary: Vocabulary
    corpus: Corpus
    dev: Examples | None
    fingerprints: dict[str, str | None]
    weights: Mapping[str, Tensor] | None  # to start from
    checkpoint: Checkpoint | None
    notes: list[str]  # the account of the data


def prepare(given: Mapping[str, Any], resume: bool, overwrite: bool, ranks: Ranks, loader: VectorLoader) -> Setup:
    """`given` holds only the settings that the user named."""
    folder = Path(
        given.get("out") or Path("runs", "sample" if given.get("sample") else given.get("model", Settings.model))
    )
    _check_request(given, folder, resume, overwrite)
    checkpoint = Checkpoint.load(folder) if resume and not run_folder.died_starting(folder) else None
    if resume:
        settings = _resumed(checkpoint.settings if checkpoint else run_folder.recorded_settings(folder), given, folder)
    else:
        settings = _new(given, Runtime.choose(ranks.device_name(given.get("device")), "auto", "auto").device.type)
    runtime = Runtime.choose(ranks.device_name(settings.device), settings.precision, settings.backend)

    base, vocabulary, weights = None, None, None
    if checkpoint:
        base, vocabulary, weights = checkpoint.config, load_vocabulary(folder), checkpoint.weights
    elif settings.init:
        network, vocabulary = load_model(settings.init)
        base, weights = network.config, network.state_dict()
        _refuse_changes(asdict(base), given, MODEL_SHAPE, f"cannot fine-tune {settings.init}: it has")
        inherited = {*MODEL_SHAPE, "max_context", "dropout"} | (set() if "max_context" in given else {"window_overlap"})
        settings = replace(settings, **{name: getattr(base, name) for name in inherited - given.keys()})
    settings = _resolved(settings, folder, runtime)
    config = _config(settings, base)

    train, dev, vectors = _files(settings, needs_vectors=vocabulary is None)
    loading = loader.start(vectors, settings.vector_size) if vectors else None
    fingerprints = {"train": fingerprint(train), "dev": fingerprint(dev) if dev else None, "vectors": None}
    if checkpoint:
        fingerprints["vectors"] = _vector_fingerprint(given, checkpoint)
        _refuse_other_data(checkpoint, fingerprints, {"train": train, "dev": dev, "vectors": given.get("vectors")})

    dev_examples = _labelled(dev) if dev else None
    corpus, account = cached_corpus(train, str(fingerprints["train"]), config.max_context, config.window_overlap)
    if not len(corpus.rows):
        raise InputError(f"{train}: nothing to train on; " + "; ".join(account))
    if loading:
        fingerprints["vectors"], vocabulary = loading.result()
    vocabulary = vocabulary or Vocabulary.empty()

    width = vocabulary.vectors.shape[1]
    config = replace(config, vector_size=width, abstains=has_unanswerable(corpus) or bool(base and base.abstains))
    notes = [f"train: {line}" for line in account + _unscored(corpus, config)]
    notes += [f"dev: {line}" for line in (dev_examples or Examples()).describe()]
    settings = replace(settings, vector_size=width)
    if all(getattr(settings, name) is None for name in _LENGTHS):
        settings = replace(settings, epochs=_default_epochs(settings, runtime, len(corpus.rows)))
    return Setup(
        settings, folder, runtime, config, vocabulary, corpus, dev_examples, fingerprints, weights, checkpoint, notes
    )


def suited_length(settings: Settings, runtime: Runtime) -> Length | None:
    """It belongs to the preset's recipe, which neither fine-tuning nor the sample follows to its end."""
    return None if settings.init or settings.sample else LENGTHS.get((settings.model, runtime.device.type))


def _default_epochs(settings: Settings, runtime: Runtime, rows: int) -> int:
    if length := suited_length(settings, runtime):
        return min(_EPOCHS, max(1, round(length.examples / rows)))
    return _SAMPLE_EPOCHS if settings.sample else _EPOCHS


def _unscored(corpus: Corpus, config: ModelConfig) -> list[str]:
    if config.decoder != "spans":
        return []
    rows = corpus.rows
    count = len(set(rows["example"][rows["last"] - rows["first"] >= config.max_span].tolist()))
    if not count:
        return []
    return [f"questions left out of the loss, as their answer is longer than --max-span: {count:,}"]


def _check_request(given: Mapping[str, Any], folder: Path, resume: bool, overwrite: bool) -> None:
    if given.get("sample") and ("train" in given or "dev" in given):
        raise InputError("--sample brings its own questions, so it cannot have --train or --dev")
    if "init" in given and "vectors" in given:
        raise InputError("--init uses the model's own word vectors, so it cannot have --vectors")
    if "init" in given and Path(given["init"]).resolve() == folder.resolve():
        raise InputError(f"fine-tuning would replace its own starting point, {folder}: pass another --out")
    if resume and not (folder / CHECKPOINT).exists() and not run_folder.died_starting(folder):
        raise InputError(f"cannot resume: {folder} holds no checkpoint")
    if not resume and not overwrite and run_folder.holds_run(folder):
        raise InputError(
            f"{folder} already holds a run: pass --resume to continue it, --overwrite to replace it, or another --out"
        )
    check_writable(folder / CHECKPOINT)


def _new(given: Mapping[str, Any], device: str) -> Settings:
    """The preset's settings, under those that the user named. Its recipe is too rough for a model already trained."""
    model = given.get("model", Settings.model)
    preset = {} if "init" in given else PRESETS[model] | (ON_A_GPU.get(model, {}) if device == "cuda" else {})
    values = {name: value for name, value in preset.items() if hasattr(Settings, name)}
    values = (_SAMPLE if given.get("sample") else {}) | values | dict(given)
    if values.get("vectors") == "none" and values.get("char_filters") == 0 and "char_filters" not in given:
        del values["char_filters"]  # with no word vectors, characters are all there is to read
    if "lr_schedule" in preset and "max_minutes" in given and not given.keys() & _LENGTHS:
        values["minutes"] = values.pop("max_minutes")  # the only budget that the schedule was given
    return Settings(**values)


def _resumed(stored: Settings, given: Mapping[str, Any], folder: Path) -> Settings:
    _refuse_changes(asdict(stored), given, _FIXED_ON_RESUME, f"cannot resume {folder}: it has")
    # A time limit belongs to one invocation. A new length replaces the old, whichever way either is counted.
    reset: dict[str, Any] = {"max_minutes": None}
    if given.keys() & _LENGTHS:
        reset |= dict.fromkeys(_LENGTHS)
    if given.get("sample") or "train" in given:
        reset |= {"sample": False, "train": None}
    return replace(stored, **reset | dict(given))


def _refuse_changes(stored: Mapping[str, Any], given: Mapping[str, Any], names: tuple[str, ...], lead: str) -> None:
    changed = [name for name in names if name in given and given[name] != stored[name]]
    if changed:
        raise InputError(f"{lead} " + "; ".join(f"{flag(name)} {stored[name]}, not {given[name]}" for name in changed))


def _resolved(settings: Settings, folder: Path, runtime: Runtime) -> Settings:
    """Fill in the defaults that depend on other settings."""
    defaults: dict[str, Any] = {
        "out": str(folder),
        "batch_size": 128 if runtime.device.type == "cuda" else 32,
        "window_overlap": min(ModelConfig.window_overlap, settings.max_context // 4),
    }
    if settings.patience and settings.train and not settings.dev:
        raise InputError("--patience needs --dev, the questions whose score it watches")
    return replace(settings, **{name: value for name, value in defaults.items() if getattr(settings, name) is None})


def _config(settings: Settings, base: ModelConfig | None) -> ModelConfig:
    """A model that exists keeps its parts, whatever its preset has become."""
    names = [field.name for field in fields(ModelConfig)]
    values = {name: getattr(settings, name) for name in names if getattr(settings, name, None) is not None}
    if base and base.decoder == "final_state" and settings.max_context != base.max_context:
        raise InputError(f"{base.model} has an output for each position, so --max-context stays {base.max_context}")
    return replace(base, **values) if base else ModelConfig.of(**values)


def _files(settings: Settings, needs_vectors: bool) -> tuple[Path, Path | None, Path | None]:
    """The training, dev and vector files, downloaded where the user named none."""
    named = {"train": settings.train, "dev": settings.dev, "vectors": settings.vectors if needs_vectors else None}
    paths = {name: Path(path) for name, path in named.items() if path not in (None, "none")}
    for path in paths.values():
        path.stat()  # a slip in a name should not wait for a download
    if settings.sample:
        paths |= {name: Path(str(resources.files("reader") / "sample" / f"{name}.json")) for name in ("train", "dev")}
    paths = fetch_defaults(squad="train" not in paths, glove=needs_vectors and settings.vectors is None) | paths
    return paths["train"], paths.get("dev"), paths.get("vectors")


def _vector_fingerprint(given: Mapping[str, Any], checkpoint: Checkpoint) -> str | None:
    """A resumed run uses the vectors in its folder. Their source matters only if the user names one."""
    if "vectors" not in given:
        return checkpoint.fingerprints["vectors"]
    return None if given["vectors"] == "none" else fingerprint(Path(given["vectors"]))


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
