"""A transformer that reads a question with a passage, in ONNX Runtime on the CPU."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from fused_kernels.cpu import threads
from reader.errors import InputError, one_line
from reader.inference.encoder_graph import encoder_graph
from reader.model.folder import reading
from reader.telemetry import turn_off_telemetry

CONFIG, WEIGHTS = "config.json", "model.safetensors"

_QUESTION_TOKENS = 64


class Output(NamedTuple):
    logits: NDArray[np.float32]  # [1, 1] from a ranker, and [T, 2] from a reader
    tokens: list[int]  # which of the T are the passage's
    offsets: list[tuple[int, int]]  # and where those stand in it


class Transformer:
    """It reads the first `longest` tokens of a pair."""

    def __init__(self, folder: Path, ranks: bool, longest: int) -> None:
        with reading(folder / CONFIG):
            config = json.loads((folder / CONFIG).read_bytes())
            self._tokenizer = _tokenizer(folder, config)
        with reading(folder / WEIGHTS), safe_open(folder / WEIGHTS, "np") as file:
            graph, family = encoder_graph(config, file.get_tensor, ranks), config["model_type"]
            self._words, places, self._types = (
                file.get_tensor(f"{family}.embeddings.{name}_embeddings.weight")
                for name in ("word", "position", "token_type")
            )
        self._places = places[config["pad_token_id"] + 1 if family == "roberta" else 0 :][:longest]
        self._session = _session(graph)

    def read(self, question: str, passages: Sequence[str], workers: int | None = None) -> list[Output]:
        asked = self._encode(question, _QUESTION_TOKENS)
        room = len(self._places) - len(asked) - self._tokenizer.num_special_tokens_to_add(True)

        def read_one(passage: str) -> Output:
            pair = self._tokenizer.post_process(asked, own := self._encode(passage, room))
            types = self._types.take(pair.type_ids, 0, mode="clip")  # RoBERTa has only one
            inputs = {"words": self._words[pair.ids][None], "places": (self._places[: len(pair)] + types)[None]}
            tokens = [index for index, special in enumerate(pair.special_tokens_mask) if not special][len(asked) :]
            return Output(self._session.run(None, inputs)[0][0], tokens, own.offsets)

        with ThreadPoolExecutor(workers or threads.count()) as pool:
            longest_first = sorted(set(passages), key=len, reverse=True)  # so that the threads end together
            outputs = dict(zip(longest_first, pool.map(read_one, longest_first), strict=True))
        return [outputs[passage] for passage in passages]

    def _encode(self, text: str, most: int) -> Any:
        encoding = self._tokenizer.encode(text.encode("utf-8", "replace").decode(), add_special_tokens=False)
        encoding.truncate(most)
        return encoding


def _session(graph: bytes) -> Any:
    turn_off_telemetry()
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for builds that ignore the variable, and programs that imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a core for each passage is faster than all of them on one
    options.enable_mem_pattern = False  # no two lengths are alike
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _tokenizer(folder: Path, config: dict[str, Any]) -> Any:
    try:
        if config["model_type"] == "roberta":
            tokenizer = Tokenizer(models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt")))
            tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            ends = ("</s>", config["eos_token_id"]), ("<s>", config["bos_token_id"])
            tokenizer.post_processor = processors.RobertaProcessing(*ends, trim_offsets=False)
        else:
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # the library raises nothing more exact
        raise InputError(f"the tokenizer beside it is damaged ({one_line(error)})") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a document is only text
    return tokenizer
