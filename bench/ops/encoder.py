"""The transformer encoder on a CPU, against ONNX Runtime's int8 and PyTorch's fp32: from tokens to every state.

ONNX Runtime gets the graph that its transformer optimiser fuses, with a scale for each output. In each case it runs in
whichever of its ways is the fastest. Errors are against the model as `transformers` computes it.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

import reader
from bench.harness import timing
from bench.harness.distilbert import WITHOUT_HUB_KERNELS
from bench.harness.results import Row
from fused_kernels.cpu.processor import PAIRS, target
from reader.encoder import embedding
from reader.encoder.plain import Text
from reader.encoder.pretrained import Source, opened
from reader.extras import require
from reader.formats.load import load_examples
from reader.inference.thorough import READER
from reader.model.runtime import keep_freed_memory

_SOURCES = {"minilm": embedding.SOURCE, "roberta": READER}
_CASES = (16,), (128,), (256,), (24, 40, 64, 88, 120, 144)  # the lengths of the texts in one call
_BATCH = 3  # texts of about one length, for a peer that pads them
_SECONDS, _REST = 0.1, 0.05  # of a turn, and before it, in which the other side's threads stop spinning
_ALLOWED = 0.1  # relative error
_PASSAGES, _PASSAGE_WORDS = 1000, 128  # so each reaches the limit of 128 tokens

States = list[np.ndarray]
Network = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from padded tokens and their mask to states


class _Pretrained(torch.nn.Module):
    def __init__(self, source: Source, attention: str) -> None:
        os.environ.update(WITHOUT_HUB_KERNELS)
        from transformers import AutoModel

        super().__init__()
        options = {"revision": source.revision, "attn_implementation": attention, "add_pooling_layer": False}
        self.model = AutoModel.from_pretrained(source.repository, **options)
        self.eval()

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state

    @torch.inference_mode()
    def network(self, ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(ids), torch.from_numpy(mask)).numpy()


def export(source: Source, path: Path) -> None:
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    model, ones = _Pretrained(source, "eager"), torch.ones(2, 8, dtype=torch.int64)
    axes = {name: {0: "texts", 1: "tokens"} for name in ("ids", "mask")}
    with tempfile.TemporaryDirectory() as folder:
        whole = os.path.join(folder, "fp32.onnx")
        example = 5 * ones, ones.tril(5)
        torch.onnx.export(
            model, example, whole, input_names=list(axes), dynamic_axes=axes, dynamo=False, opset_version=17
        )
        fused = optimize_model(whole, "bert", source.shape.heads, model.model.config.hidden_size)
    if fused.get_fused_operator_statistics()["Attention"] != source.shape.layers:
        raise RuntimeError("ONNX Runtime's optimiser did not fuse the attention, so the comparison would be unfair")
    quantize_dynamic(
        fused.model,
        path,
        op_types_to_quantize=["MatMul", "Attention"],  # rounding the embeddings would only add to its error
        per_channel=True,
        reduce_range=target().integer_form == PAIRS,  # there, with all 8 bits its sums saturate
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


def _session(path: Path, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda ids, mask: session.run(None, {"ids": ids, "mask": mask})[0]


def _in_batches(network: Network, texts: list[Text], size: int, each: Callable[..., Any] = map) -> States:
    """The texts come longest first. `each` may share the batches out among threads."""

    def run(batch: list[Text]) -> States:
        lengths = [len(text.ids) for text in batch]
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate([text.ids for text in batch])
        return [states[:length] for states, length in zip(network(ids, mask.astype(np.int64)), lengths, strict=True)]

    batches = [texts[first : first + size] for first in range(0, len(texts), size)]
    return [states for batch in each(run, batches) for states in batch]


def _turn(run: Callable[[], object]) -> float:
    time.sleep(_REST)
    return statistics.median(timing.repeated(run, _SECONDS))


def _error(found: States, exact: States) -> float:
    return float(np.linalg.norm(np.concatenate(found) - np.concatenate(exact)) / np.linalg.norm(np.concatenate(exact)))


def _passages() -> list[str]:
    """Runs of words from the sample that comes with the package."""
    examples = load_examples(Path(reader.__file__).parent / "sample" / "train.json")
    words = cycle(" ".join(dict.fromkeys(example.context for example in examples)).split())
    return [" ".join(islice(words, _PASSAGE_WORDS)) for _ in range(_PASSAGES)]


def _texts(source: Source, lengths: tuple[int, ...]) -> list[Text]:
    (first, last), passages = source.ends, _passages()
    return [
        Text([first, *opened(source).tokens(" ".join(passages[number : number + 2]), length - 2), last])
        for number, length in enumerate(sorted(lengths, reverse=True))
    ]


def _compare(source: Source, plain: Network, path: Path, threads: int, rounds: int) -> Iterator[Row]:
    sessions = {count: _session(path, count) for count in {1, threads}}
    with ThreadPoolExecutor(threads) as pool:
        for lengths in _CASES:
            texts = _texts(source, lengths)
            ours = partial(opened(source).encoder.states, texts, threads)
            in_pytorch = partial(_in_batches, plain, texts, 1)
            ways = {"one at a time": partial(_in_batches, sessions[threads], texts, 1)}
            if len(texts) > 1:
                ways["in batches"] = partial(_in_batches, sessions[threads], texts, _BATCH)
            if threads > 1:
                ways["a thread each"] = partial(_in_batches, sessions[1], texts, 1, pool.map if texts[1:] else map)
            exact = in_pytorch()
            error, their_errors = _error(ours(), exact), {way: _error(run(), exact) for way, run in ways.items()}
            row: Row = {"threads": threads, "texts": len(texts), "tokens": sum(lengths)}
            if not error <= _ALLOWED:
                yield row | {"error": f"wrong result: relative error {error:.1e}"}
                continue
            way = min(ways, key=lambda way: _turn(ways[way]))
            own, onnx, pytorch = timing.by_turns((partial(_turn, x) for x in (ours, ways[way], in_pytorch)), rounds)
            row |= {"PyTorch_ms": 1000 * statistics.median(pytorch), "ONNX_Runtime_ms": 1000 * statistics.median(onnx)}
            row |= {"ms": 1000 * statistics.median(own), **timing.ratio("times_ONNX_Runtime", onnx, own)}
            yield row | {
                "ONNX_Runtime_way": way,
                "error_against_fp32": error,
                "ONNX_Runtime_error": min(their_errors.values()),
            }


def rows(name: str, rounds: int = 5, keep: Path | None = None) -> Iterator[Row]:
    """On one thread, and on all. `keep` holds the exported model from one run to the next."""
    require("rival")
    keep_freed_memory()
    source, before = _SOURCES[name], torch.get_num_threads()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(keep or scratch, f"{name}-int8.onnx")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            export(source, path)
        plain = _Pretrained(source, "sdpa").network
        try:
            for threads in sorted({1, before}):
                torch.set_num_threads(threads)
                yield from _compare(source, plain, path, threads, rounds)
        finally:
            torch.set_num_threads(before)


def embedding_rows(rounds: int = 3) -> Iterator[Row]:
    """From texts to vectors, with the tokenising, on all threads."""
    embedder, passages = embedding.Embedder(), _passages()
    embedder.embed(passages[:1])
    seconds = [timing.timed(embedder.embed, passages) for _ in range(rounds)]
    row = {"threads": torch.get_num_threads(), "passages": len(passages), "seconds": statistics.median(seconds)}
    yield row | {"spread": timing.spread(seconds)}
