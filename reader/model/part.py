"""The base classes of a network's parts. B is the batch, M the context's length and L the hidden size."""

from dataclasses import dataclass, field

from torch import Tensor, nn

from reader.model.config import ModelConfig
from reader.model.scores import Marks
from reader.model.spans import ByEnds, Layout


@dataclass(frozen=True)
class Mixed:
    """What a mixer gives a decoder. A mixer that has more to give extends it."""

    states: Tensor  # [B, M, 2L]
    lengths: Tensor  # [B]
    hint: Marks | None = field(default=None, kw_only=True)  # in training, an auxiliary task for the mixer's units


class Part(nn.Module):
    tables: tuple[str, ...] = ()  # parameters whose rows are looked up, which an optimiser must not take for matrices

    def initialise(self) -> None:
        """Override the default initialisation, which is Xavier's for weights and zero for biases."""


class Encoder(Part):
    gives_states = True  # whether it gives states 2L wide, and not bare word vectors
    reads_forms = False  # whether its batches must say which words match


class Mixer(Part):
    reads_states = True
    gives: type[Mixed] = Mixed


class Decoder(Part):
    reads: type[Mixed] = Mixed
    fixes: tuple[str, ...] = ()  # settings that shape this decoder's weights, so that fine-tuning may not change them

    def initialise_mixer(self, mixer: nn.Module) -> None:
        """Override the mixer's initialisation, if this decoder needs that."""

    @staticmethod
    def layout(config: ModelConfig) -> Layout:
        return ByEnds()
