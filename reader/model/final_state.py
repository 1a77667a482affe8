"""V1's decoder, which sees only the mixer's two final states. M is the context's length and L the hidden size.

For this to work, the mixer must find the answer, and then carry its distance from each end of the context to that end.
With Xavier initialisation and only the answer's loss, it learns neither for a long time. So this decoder adds an
auxiliary loss for the first task, and initialises the mixer for the second.
"""

import math

import torch
import torch.nn.functional as F
from torch import nn

from fused_kernels import BiLSTM
from reader.model.config import ModelConfig
from reader.model.decoders import Dense, pointers
from reader.model.layers import at
from reader.model.part import Decoder, Mixed
from reader.model.scores import Hinted, Pointers

# Units in each direction, and their scale. A unit stays within (-1, 1), so a logit sums several.
_HINT_UNITS, _HINT_GAIN = 16, 2
_LONGEST_MEMORY = 60  # tokens: half of a usual context
_BLUR, _OUTPUT_SCALE = 2, 0.2  # the initial blur's standard deviation in positions, and that of the output weights


class FinalState(Decoder):
    """A feed-forward net with an output for each position of a window."""

    fixes = ("max_context",)

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.dense = Dense(config, 2 * config.max_context)

    @torch.no_grad()
    def initialise(self) -> None:
        """Give neighbouring positions similar weights, so that what is learned for one helps the next."""
        weight, reach = self.dense.output.weight, 4 * _BLUR
        blur = F.normalize(torch.arange(-reach, reach + 1).div(_BLUR).square().div(-2).exp(), dim=0)
        noise = torch.randn(weight.shape[1], 1, len(weight) // 2 + 2 * reach)
        weight.copy_(_OUTPUT_SCALE * F.conv1d(noise, blur[None, None])[:, 0].T.repeat_interleave(2, 0))

    @torch.no_grad()
    def initialise_mixer(self, mixer: nn.Module) -> None:
        """Spread the mixer's forget rates over a wide range, so that its units together encode a distance."""
        for lstm in (module for module in mixer.modules() if isinstance(module, BiLSTM)):
            logits = torch.linspace(0, math.log(_LONGEST_MEMORY), lstm.hidden_size)
            for bias in lstm.bias_ih_l0, lstm.bias_ih_l0_reverse:
                input_gate, forget_gate, _, _ = bias.chunk(4)
                input_gate.copy_(-logits / 2)  # otherwise the slow units would saturate
                forget_gate.copy_(logits)

    def forward(self, mixed: Mixed) -> Pointers | Hinted:
        ahead, back = mixed.states.chunk(2, 2)
        final = torch.cat([at(ahead, (mixed.lengths - 1).clamp(min=0)), back[:, 0]], 1)
        logits = self.dense(final[:, None]).view(len(final), -1, 2)
        # The padding is negative for a context shorter than the window, and then it crops the logits.
        own = pointers(F.pad(logits, (0, 0, 0, ahead.shape[1] - logits.shape[1])), mixed.lengths)
        if not self.training:
            return own
        # An auxiliary loss asks the units with the shortest memory to mark the answer's position. It adds no weights.
        units = _HINT_GAIN * (ahead[:, :, :_HINT_UNITS] + back[:, :, :_HINT_UNITS])
        marks = torch.stack([units[:, :, 0::2].sum(2), units[:, :, 1::2].sum(2)], 2)  # [B, M, 2]
        return Hinted(own, pointers(marks, mixed.lengths))
