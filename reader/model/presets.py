"""What each name of `--model` stands for: how it differs from the defaults, which are the paper's V7.

A key is a field of the model's configuration or a training setting. A stored model keeps the values and not just the
name, so changing a preset changes no model that exists.
"""

from typing import Any, NamedTuple

_WORDS_ONLY = {"char_filters": 0}

PRESETS: dict[str, dict[str, Any]] = {
    "v1": _WORDS_ONLY | {"decoder": "final_state"},
    "v2": _WORDS_ONLY | {"decoder": "linear"},
    "v3": _WORDS_ONLY | {"decoder": "feed_forward"},
    "v4": _WORDS_ONLY | {"decoder": "feed_forward", "activation": "maxout"},
    "v5": _WORDS_ONLY | {"decoder": "lstm"},
    "v6": _WORDS_ONLY,
    "v7": {},
    "paper": {"special_tokens": 32, "dropout": 0.5, "l2": 0.0001},
    "dcn": _WORDS_ONLY | {"mixer": "sentinel_coattention", "decoder": "dynamic"},
    "rasor": _WORDS_ONLY | {"encoder": "none", "mixer": "aligned", "decoder": "spans"},
    "bidaf": {"highway_layers": 2, "mixer": "attention_flow", "decoder": "flow"},
    "fast": {
        "encoder": "matching",
        "mixer": "fusion",
        "decoder": "bilinear",
        "hidden_size": 64,
        "fusion_layers": 2,
        "highway_layers": 1,
        "char_filters": 40,
        "char_filter_width": 3,
        "dropout": 0.05,
        "crop": 32,
        "optimizer": "muon",
        "lr": 0.008,
        "weight_decay": 0.05,
        "lr_schedule": "cooldown",
        "warmup_steps": 30,
    },
}

# What changes on a GPU, where a run sees each question many more times.
ON_A_GPU: dict[str, dict[str, Any]] = {"fast": {"batch_size": 256, "dropout": 0.15}}


class Length(NamedTuple):
    examples: int  # a run with no length takes the whole epochs nearest to this, and 10 at most
    most_epochs: int  # past this, held-out F1 falls


LENGTHS = {("fast", "cpu"): Length(260_000, 12), ("fast", "cuda"): Length(900_000, 30)}
