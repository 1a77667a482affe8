"""`fuse` and `quantize` on a trained model that others published: Resemblyzer's voice encoder, on real speech.

It needs `pip install resemblyzer`, whose wheel holds the weights, and a folder of recordings, such as
/usr/share/pocketsphinx/test/data from Debian's pocketsphinx-testdata. A round embeds every recording with the
package's own `embed_utterance`, which includes making the spectrogram. Errors are against the package as it comes.
"""

import copy
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench.harness import onnx_lstm, timing
from bench.harness.results import Row
from bench.ops.model_shapes import pytorch_int8
from fused_kernels import fuse, quantize
from fused_kernels.counting import counts
from reader.errors import InputError

_ORIGINAL, _FUSED, _QUANTIZED = "as published", "fuse", "quantize"
_ALLOWED = 1e-4  # the largest difference in an embedding, which has length 1, that fuse may make


def rows(speech: Path, rounds: int = 7) -> Iterator[Row]:
    try:
        resemblyzer, threadpoolctl = import_module("resemblyzer"), import_module("threadpoolctl")
    except ImportError as error:
        raise InputError(f"this benchmark needs Resemblyzer: pip install resemblyzer ({error})") from error
    recordings = [resemblyzer.preprocess_wav(path) for path in sorted(speech.rglob("*.wav"))]
    threadpoolctl.threadpool_limits(1, "blas")  # after a spectrogram, NumPy's threads would spin against PyTorch's
    if len(recordings) < 2:
        raise InputError(f"{speech} must hold at least two .wav files, and has {len(recordings)}")
    original = resemblyzer.VoiceEncoder("cpu", verbose=False)
    models = {
        _ORIGINAL: original,
        _FUSED: fuse(copy.deepcopy(original)),
        _QUANTIZED: quantize(original),
        "PyTorch's quantize_dynamic": pytorch_int8(original),
    }

    def embed(model: Any) -> np.ndarray:
        return np.stack([model.embed_utterance(recording) for recording in recordings])

    exact = embed(original)
    seconds = sum(map(len, recordings)) / resemblyzer.sampling_rate
    described = {}
    for name, model in models.items():
        before = counts.total()
        described[name] = _agreement(embed(model), exact)
        assert (counts.total() > before) == (name in (_FUSED, _QUANTIZED)), "only ours may launch our kernels, and must"
    times = timing.by_turns((partial(onnx_lstm.turn, partial(embed, model)) for model in models.values()), rounds)
    for name, found in zip(models, times, strict=True):
        row: Row = {"model": name, "recordings": len(recordings), "seconds_of_speech": seconds}
        row |= {"ms": 1000 * median(found)} | timing.ratio("times_original", times[0], found) | described[name]
        if name == _FUSED and not row["largest_difference"] <= _ALLOWED:
            row["error"] = "wrong result"
        yield row


def _agreement(found: np.ndarray, exact: np.ndarray) -> Row:
    """Embeddings are used through their cosines, so those between recordings are compared too."""
    return {
        "largest_difference": float(np.abs(found - exact).max()),
        "least_cosine": float((found * exact).sum(1).min()),
        "largest_change_in_similarity": float(np.abs(found @ found.T - exact @ exact.T).max()),
    }
