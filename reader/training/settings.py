"""The settings of a training run. Those of the model itself are in its configuration."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from reader.formats.settings import declared, setting
from reader.model.config import ModelConfig
from reader.training.recipes import RECIPES


# fmt: off
@dataclass(frozen=True)
class Settings:
    train: str | None = setting("data", Path, None, "training questions (default: download SQuAD v1.1)")
    dev: str | None = setting("data", Path, None, "questions to evaluate on after each epoch")
    sample: bool = setting("data", bool, False, "train on the small bundled set, with no network")
    vectors: str | None = setting(
        "data", Path, None, "a file of word vectors, a transformer's folder or repository for its token table, 'glove' "
        "or 'none' (default: all-MiniLM-L6-v2 for fast, and otherwise glove)")
    whiten: bool = setting("data", bool, False, "centre, decorrelate and normalise a new model's word vectors")
    init: str | None = setting("data", str, None, "fine-tune 'bundled', a model folder or a Hugging Face repository")
    out: str | None = setting("data", Path, None, "folder for the run (default: runs/MODEL, or runs/sample)")

    empty_windows: int = setting(
        "windows", int, 2, "windows without the answer that a long context adds to each epoch", least=1)
    negatives: float = setting(
        "windows", float, 0.0, "share of questions that an epoch also asks of a passage with no answer; unset, 0.5 "
        "when fine-tuning a model that can decline", most=1)
    unrelated: float = setting(
        "windows", float, 0.25, "share of those passages that are taken at random, not for their likeness", most=1)
    check_negatives: bool = setting(
        "windows", bool, True, "pass over any that holds the answer, or a part of another to the same question")
    lower_case: float = setting(
        "windows", float, 0.1, "share of contexts that fast sees in lower case, as it reads those in capitals", most=1)
    crop: int = setting("windows", int, 0, "in seven steps of eight, train on this many tokens around the answer")
    crop_doubling: int = setting("windows", int, 0, "steps in which the crop grows to twice its size; 0 for never")

    recipe: str | None = setting(
        "optimisation", str, None, "a way of training, which changes the defaults below (default: the preset's)",
        choices=tuple(RECIPES))
    batch_size: int | None = setting(
        "optimisation", int, None, "rows in a step, over all ranks (default: 32; on a GPU, 128 or more)", least=1)
    optimizer: str = setting("optimisation", str, "adam", "the update rule", choices=("adam", "sgd", "muon"))
    lr: float = setting("optimisation", float, 0.001, "learning rate")
    lr_schedule: str = setting(
        "optimisation", str, "constant", "linear falls to zero over the run, and cooldown over its second half",
        choices=("constant", "linear", "cooldown"))
    warmup_steps: int = setting("optimisation", int, 0, "steps over which the learning rate rises")
    l2: float = setting("optimisation", float, 0.0, "adds l2 / 2 times the squared weights to the objective")
    weight_decay: float = setting("optimisation", float, 0.0, "each step shrinks the matrices by this times the rate")
    clip_norm: float = setting("optimisation", float, 10.0, "largest norm of the gradient; 0 for no limit")
    hints: bool = setting("optimisation", bool, True, "add the second loss of v1 and rasor (default: unless --init)")
    seed: int = setting("optimisation", int, 0, "fixes the initial weights, the order of the data and dropout")

    epochs: int | None = setting("stopping", int, None, "passes (with no other length: 10; fast may take fewer)")
    max_steps: int | None = setting("stopping", int, None, "stop at this step; 0 saves the initial model")
    minutes: float | None = setting("stopping", float, None, "the run's length in training time, over all resumes")
    max_minutes: float | None = setting("stopping", float, None, "stop, resumably, after training this long")
    patience: int | None = setting("stopping", int, None, "stop after this many epochs with no better dev F1", least=1)

    log_every: int = setting("records", int, 20, "steps between lines of metrics.jsonl", least=1)
    checkpoint_minutes: float = setting("records", float, 5.0, "minutes between checkpoints, besides each epoch's")
    checkpoint_every: int | None = setting("records", int, None, "also write one after every N steps", least=1)

    device: str | None = setting("hardware", str, None, "cpu, cuda or cuda:N (default: a GPU if there is one)")
    backend: str = setting("hardware", str, "auto", "what runs the hot paths: auto, triton, numba or eager")
    precision: str = setting(
        "hardware", str, "auto", "auto is bf16 on sm_80 and later, otherwise fp32", choices=("auto", "bf16", "fp32"))
    cuda_graphs: bool = setting("hardware", bool, True, "replay each step from CUDA graphs, on an NVIDIA GPU")
# fmt: on


SETTINGS = declared(Settings, ModelConfig)
MODEL_SHAPE = tuple(name for name, one in SETTINGS.items() if one.metadata["group"] == "model")


def owned_by(owner: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    return {one.name: values[one.name] for one in fields(owner) if one.name in values}


def every_value(settings: Settings, config: ModelConfig) -> dict[str, Any]:
    """Each flag's value, as a run stores them."""
    return asdict(settings) | {name: getattr(config, name) for name in declared(config)}
