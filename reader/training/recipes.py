"""Training recipes, which suit any architecture. A recipe lists how it differs from the default settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Length(NamedTuple):
    examples: int  # a run with no length takes the whole epochs nearest to this, and 10 at most
    most_epochs: int  # past this many epochs, the recipe overfits


@dataclass(frozen=True)
class Recipe:
    settings: Mapping[str, Any] = field(default_factory=dict)
    on_a_gpu: Mapping[str, Any] = field(default_factory=dict)  # a GPU's run sees each question many more times
    lengths: Mapping[str, Length] = field(default_factory=dict)  # by the type of device

    def on(self, device: str) -> dict[str, Any]:
        return {**self.settings, **(self.on_a_gpu if device == "cuda" else {})}


RECIPES = {
    "plain": Recipe(),
    "paper": Recipe({"dropout": 0.5, "l2": 0.0001}),
    "fast": Recipe(
        {
            "whiten": True,
            "dropout": 0.05,
            "crop": 32,
            "optimizer": "muon",
            "lr": 0.008,
            "weight_decay": 0.05,
            "lr_schedule": "cooldown",
            "warmup_steps": 30,
        },
        on_a_gpu={"batch_size": 256, "dropout": 0.15},
        lengths={"cpu": Length(260_000, 12), "cuda": Length(900_000, 30)},
    ),
}


def usual_recipe(model: str, fine_tuning: bool) -> str:
    """The recipe that has the preset's name, if any. Fine-tuning gets "plain", as the others are too aggressive."""
    return model if model in RECIPES and not fine_tuning else "plain"
