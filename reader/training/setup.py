"""Builds everything that a run starts from, given a request. Nothing is written to the run's folder here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from reader.data.cache import Loading, cached_corpus
from reader.data.corpus import NO_ANSWER, Corpus, answer_room, has_unanswerable
from reader.data.pieces import Pieces
from reader.data.vocabulary import Vocabulary
from reader.data.whitening import whitened
from reader.errors import InputError
from reader.formats.examples import Examples
from reader.formats.limits import ANSWER_TOKENS
from reader.model.config import ModelConfig
from reader.model.folder import WEIGHTS, load_model, load_vocabulary, reading
from reader.model.parts import layout_of
from reader.model.runtime import Runtime
from reader.model.weights import build_network, load_tensors
from reader.training.checkpoint import Checkpoint, Progress
from reader.training.defaults import configuration, inherited, with_length
from reader.training.request import Request
from reader.training.settings import Settings
from reader.training.sources import Sources, gather

_PROJECTED_SIZE = 64  # the width that a token table is projected to. 96 learned no more


@dataclass(frozen=True)
class Setup:
    settings: Settings  # with every default resolved
    folder: Path
    stamp: object  # `run_folder.stamp` of the folder when the request was checked
    runtime: Runtime
    config: ModelConfig
    vocabulary: Vocabulary
    corpus: Corpus
    dev: Examples | None
    fingerprints: dict[str, str | None]
    weights: Mapping[str, Tensor] | None  # the weights to start from, or None for a new model
    untuned: ModelConfig | None  # in a new fine-tuning run, `config` before the data changed it
    checkpoint: Checkpoint | None
    notes: list[str]  # lines that tell the user how the data was read


class _Start(NamedTuple):
    settings: Settings
    config: ModelConfig
    vocabulary: Vocabulary | None = None  # `vocabulary` and `weights` are None for a new model
    weights: Mapping[str, Tensor] | None = None


def prepare(request: Request, loading: Loading | None) -> Setup:
    """Load a run's model, data and vectors. `loading` is the load of the user's vector file, if it has begun."""
    settings, config, vocabulary, weights = _start(request)
    sources, checkpoint = gather(request, vocabulary is None, loading), request.checkpoint
    corpus, account = _corpus(sources, settings, config)
    if sources.loading:
        sources.fingerprints["vectors"], vocabulary = sources.loading()
        if settings.whiten and not isinstance(vocabulary, Pieces):
            vocabulary = whitened(vocabulary, corpus)
    vocabulary = vocabulary or Vocabulary.empty()

    untuned = config if settings.init and not checkpoint else None
    if weights is None:
        config = _for_vectors(config, vocabulary, request.values.get("vector_size"))
    config, changes = _for_labels(config, corpus, request.values)
    notes = [f"train: {line}" for line in account + changes + _unscored(corpus, config)]
    if checkpoint:
        notes += _without_lost_best(checkpoint.progress, request.folder)
    notes += [f"dev: {line}" for line in (sources.dev or Examples()).describe()]
    settings = with_length(settings, request.runtime.device.type, len(corpus.rows) - _negatives(corpus))
    return Setup(
        settings, request.folder, request.stamp, request.runtime, config, vocabulary, corpus, sources.dev,
        sources.fingerprints, weights, untuned, checkpoint, notes,
    )  # fmt: skip


def _start(request: Request) -> _Start:
    """The model that is resumed, fine-tuned or new."""
    settings, values, checkpoint = request.settings, request.values, request.checkpoint
    if checkpoint:
        vocabulary = load_vocabulary(request.folder)
        return _Start(settings, configuration(values, checkpoint.config), vocabulary, checkpoint.weights)
    if settings.init:
        model = load_model(settings.init)
        network, vocabulary = build_network(model), model.vocabulary
        settings = inherited(settings, values, network.config)
        return _Start(settings, configuration(values, network.config), vocabulary, network.state_dict())
    return _Start(settings, configuration(values, None))


def _corpus(sources: Sources, settings: Settings, config: ModelConfig) -> tuple[Corpus, list[str]]:
    """The training corpus, and notes on how it was read."""
    read_as = config.max_context, config.window_overlap, config.plain_text, settings.negatives > 0
    digest = str(sources.fingerprints["train"])
    corpus, account = cached_corpus(sources.train, digest, *read_as, settings.check_negatives)
    if not len(corpus.rows):
        raise InputError(f"{sources.train}: nothing to train on; " + "; ".join(account))
    if settings.negatives and not _negatives(corpus):
        account.append("every passage answers every question, so there are no negatives to teach the model to decline")
    return corpus, account


def _negatives(corpus: Corpus) -> int:
    return int((corpus.rows["decoy"] != NO_ANSWER).sum())


def _for_labels(config: ModelConfig, corpus: Corpus, values: Mapping[str, Any]) -> tuple[ModelConfig, list[str]]:
    """Set from the labels whether the model may decline and how long its answers may be. Also returns notes."""
    calibrated = config.calibrated if config.weighs_absence else _negatives(corpus) > 0
    config = replace(config, abstains=has_unanswerable(corpus) or config.abstains, calibrated=calibrated)
    if "max_answer_len" in values or (room := answer_room(corpus)) <= config.max_answer_len:
        return config, []
    config = replace(config, max_answer_len=min(room, ANSWER_TOKENS))
    return config, [f"the answers are long, so the model gives answers of up to {config.max_answer_len:,} tokens"]


def _for_vectors(config: ModelConfig, vocabulary: Vocabulary, asked: int | None) -> ModelConfig:
    width = vocabulary.vectors.shape[1]
    if not isinstance(vocabulary, Pieces):
        return replace(config, vector_size=width)
    return replace(config, table_size=width, vector_size=min(width, asked or _PROJECTED_SIZE))


def _without_lost_best(progress: Progress, folder: Path) -> list[str]:
    """Forget the best score if its weights are gone, so that later ones need not beat it. Returns any warning."""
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


def _unscored(corpus: Corpus, config: ModelConfig) -> list[str]:
    rows = corpus.rows
    count = len(set(rows["example"][rows["last"] - rows["first"] >= layout_of(config).longest].tolist()))
    return [f"questions left out of the loss, as their answer is longer than --max-span: {count:,}"] if count else []
