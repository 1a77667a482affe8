"""The start-up check: a real batch goes through the real network, and each kernel's call is compared with eager."""

import warnings
from dataclasses import replace

import numpy as np
import torch

from fused_kernels import selfcheck
from fused_kernels.backend import KernelUnavailable
from reader.data.batches import Batcher
from reader.data.vocabulary import Vocabulary
from reader.errors import InputError, one_line
from reader.inference.chunks import ChunkBuilder, Cutting
from reader.model.config import ModelConfig
from reader.model.network import Network
from reader.model.parts import word_table
from reader.model.runtime import Runtime
from reader.model.scores import span_loss

# Two lengths of each text, so that there is padding, and more than one tile of context.
_PAIRS = (
    (
        "Who built the Kestrel Point lighthouse, and when?",
        "The Kestrel Point lighthouse was built in 1874 from local granite. It stands 41 metres tall, and its lamp "
        "can be seen from ships far out at sea. Keepers lived beside it until 1962.",
    ),
    ("What froze?", "The harbour froze twice that winter."),
)


def checked(runtime: Runtime, config: ModelConfig, vocabulary: Vocabulary, *, training: bool) -> Runtime:
    """The runtime to use. If a kernel fails or errs, "auto" goes eager with a warning, and a named backend stops."""
    if runtime.backend == "eager":
        return runtime
    try:
        fault = _fault(runtime, config, vocabulary, training)
    except KernelUnavailable as error:
        raise InputError(str(error)) from None
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # Triton's compiler, ptxas and the driver share no base error
        fault = f"a kernel failed ({type(error).__name__}: {one_line(error)[:300]})"
    if fault is None:
        return runtime
    if runtime.backend != "auto":
        raise InputError(f'{fault}; use the backend "eager"')
    warnings.warn(f"{fault}; using eager PyTorch", stacklevel=2)
    return replace(runtime, backend="eager")


def _fault(runtime: Runtime, config: ModelConfig, vocabulary: Vocabulary, training: bool) -> str | None:
    """The weights are freshly drawn, so that a damaged model is not taken for a wrong kernel."""
    builder = ChunkBuilder(config, vocabulary, Cutting())
    for pair in _PAIRS:
        builder.add(*pair)
    corpus = builder.finish().corpus
    batch = Batcher(corpus, word_table(config, corpus.words, vocabulary)).batch(np.arange(2)).to(runtime.device)
    vectors = torch.from_numpy(vocabulary.vectors[batch.vector_ids.flatten().tolist()])
    batch = batch._replace(vector_ids=torch.arange(len(vectors), device=runtime.device).view_as(batch.vector_ids))
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        torch.default_generator.manual_seed(0)
        network = Network(config, vectors, runtime.backend).eval().to(runtime.device)
        with selfcheck.recording() as calls, torch.set_grad_enabled(training):
            if training:
                labelled = batch._replace(first=batch.context_lengths - 3, last=batch.context_lengths - 2)
                span_loss(network.to(runtime.dtype)(batch), labelled, runtime.backend)
            else:
                with runtime.autocast():
                    network(batch)
        for call in calls:
            if not (comparison := selfcheck.repeat(call, training)).passed:
                return f"the {call.op.name} kernel does not match eager PyTorch ({comparison})"
    return None
