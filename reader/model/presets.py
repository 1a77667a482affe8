"""The architecture behind each name of `--model`: how it differs from the defaults, which are the paper's V7.

A stored model keeps the values and not just the name, so changing a preset changes no model that exists.
"""

from typing import Any

_WORDS_ONLY = {"char_filters": 0}
# `fast` is small so that it sees more examples in the same time. Its second BiLSTM after coattention pays in runs of
# over a minute. In short runs it gained nothing from self-attention, one softmax over spans, question-aligned word
# vectors, sentence-level match features or a scaled affinity.
_SMALL = {"hidden_size": 64, "char_filters": 40, "char_filter_width": 3, "highway_layers": 1}

PRESETS: dict[str, dict[str, Any]] = {
    "v1": _WORDS_ONLY | {"decoder": "final_state"},
    "v2": _WORDS_ONLY | {"decoder": "linear"},
    "v3": _WORDS_ONLY | {"decoder": "feed_forward"},
    "v4": _WORDS_ONLY | {"decoder": "feed_forward", "activation": "maxout"},
    "v5": _WORDS_ONLY | {"decoder": "lstm"},
    "v6": _WORDS_ONLY,
    "v7": {},
    "paper": {"special_tokens": 32},
    "dcn": _WORDS_ONLY | {"mixer": "sentinel_coattention", "decoder": "dynamic"},
    "rasor": _WORDS_ONLY | {"encoder": "none", "mixer": "aligned", "decoder": "spans"},
    "bidaf": {"highway_layers": 2, "mixer": "attention_flow", "decoder": "flow"},
    "fast": _SMALL | {"encoder": "matching", "mixer": "fusion", "decoder": "bilinear", "plain_text": True},
}
# These presets use a token table by default, and the others GloVe, as they were published. The default table is the
# smallest download of three that learned alike. All three beat 50-dimensional GloVe.
WITH_TOKEN_TABLE = ("fast",)
