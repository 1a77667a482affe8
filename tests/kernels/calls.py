"""A small call of each op: a function, its inputs, and the name of a kernel that its backward pass launches."""

import torch

from fused_kernels import BiLSTM, char_cnn, coattention, span_scores
from fused_kernels.backend import preferred
from fused_kernels.masks import real_positions
from fused_kernels.occurrences import Occurrences, list_occurrences
from tests.kernels.parity import DEVICE


def occurrences_of(context, question, U):
    """Each text begins with its indices and its lengths."""
    real = torch.cat([real_positions(*text[:2]).flatten() for text in (context, question)]).cpu().numpy()
    words = torch.cat([context[0].flatten(), question[0].flatten()]).cpu().numpy()
    return Occurrences(*(torch.from_numpy(x).to(context[0].device) for x in list_occurrences(words[real], real, U)))


def coattention_case(backend, projected=False, device=DEVICE):
    masks = [torch.arange(n, device=device) < torch.tensor([[n], [2]], device=device) for n in (70, 5)]
    shapes = [(2, 70, 8), (2, 5, 8)] + ([(16, 6)] if projected else [])

    def function(context, question, projection=None):
        return coattention(context, question, *masks, scale=0.5, projection=projection, backend=backend)

    in_one_launch = not projected and preferred(backend, torch.device(device)) == "numba"
    kernel = "coattention_backward" if in_one_launch else "coattention_summarise_backward"
    return function, [torch.randn(shape, device=device) for shape in shapes], kernel


def projected_case(backend, device=DEVICE):
    return coattention_case(backend, True, device)


def char_cnn_case(backend, device=DEVICE):
    ids = torch.randint(1, 9, (2, 3, 6), device=device)
    inputs = [torch.randn(shape, device=device) for shape in ((9, 4), (5, 4, 3), (5,))]
    return lambda *parameters: char_cnn(ids, *parameters, backend=backend), inputs, "char_cnn_backward"


def lstm_case(backend, device=DEVICE):
    module, lengths = BiLSTM(3, 4, backend).to(device), torch.tensor([3, 2], device=device)

    def function(x, h_0, c_0):
        output, state = module(x, lengths, (h_0, c_0))
        return output, *state

    return function, [torch.randn(shape, device=device) for shape in ((2, 4, 3), (2, 2, 4), (2, 2, 4))], "lstm_backward"


def span_case(backend, device=DEVICE):
    mask = torch.arange(7, device=device) < torch.tensor([[7], [2]], device=device)

    def function(*inputs):
        return span_scores(*inputs, mask, max_length=3, backend=backend).nan_to_num(neginf=0.0)

    return (
        function,
        [torch.randn(shape, device=device) for shape in ((2, 7, 8), (2, 7, 8), (8,))],
        "span_scores_backward",
    )


CASES = [coattention_case, projected_case, char_cnn_case, lstm_case, span_case]
