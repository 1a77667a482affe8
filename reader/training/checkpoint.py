"""A checkpoint: one file with all that the next step depends on."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from reader.formats.migrations import current_config, current_names, current_settings, without_version
from reader.model.config import ModelConfig
from reader.model.folder import reading
from reader.model.parts import check_parts
from reader.model.weights import load_tensors, save_tensors
from reader.training.settings import Settings, every_value, owned_by

FORMAT_VERSION = 4
CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Progress:
    """How far a run has come. With the seed, `step` also fixes the data order, learning rate and random state."""

    step: int = 0
    examples: int = 0
    seconds: float = 0.0
    unlogged_losses: list[float] = field(default_factory=list)
    evaluated_step: int | None = None
    best_step: int | None = None
    best_f1: float = -1.0
    stale_epochs: int = 0


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    config: ModelConfig
    fingerprints: dict[str, str | None]  # SHA-256 of the train, dev and vector files
    progress: Progress
    weights: dict[str, Tensor]
    optimizer: dict[str, Tensor]

    def save(self, folder: Path) -> None:
        record: dict[str, Any] = {name: asdict(getattr(self, name)) for name in ("config", "progress")}
        record["settings"] = every_value(self.settings, self.config)
        record |= {"format_version": FORMAT_VERSION, "fingerprints": self.fingerprints}
        tensors = {f"{part}/{name}": x for part in ("weights", "optimizer") for name, x in getattr(self, part).items()}
        save_tensors(folder / CHECKPOINT, tensors, {"run": json.dumps(record)})

    @staticmethod
    def load(folder: Path) -> "Checkpoint":
        with reading(folder / CHECKPOINT):
            tensors, metadata = load_tensors(folder / CHECKPOINT)
            record = without_version(json.loads(metadata["run"]), FORMAT_VERSION)
            weights, optimizer = (
                current_names({name.removeprefix(part): x for name, x in tensors.items() if name.startswith(part)})
                for part in ("weights/", "optimizer/")
            )
            settings = Settings(**owned_by(Settings, current_settings(record["settings"])))
            config = ModelConfig(**current_config(record))
            check_parts(config)
            return Checkpoint(
                settings, config, record["fingerprints"], Progress(**record["progress"]), weights, optimizer
            )
