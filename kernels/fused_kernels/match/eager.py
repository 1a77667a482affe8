"""Matching in plain PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.constants import FEATURE_SCALE, KEY_SIZE
from fused_kernels.masks import real_positions, zero_padding


def match(
    words: Tensor, context: Tensor, context_lengths: Tensor, context_forms: Tensor,
    question: Tensor, question_lengths: Tensor, question_forms: Tensor, places: Tensor, ends: Tensor,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    in_context, in_question = real_positions(context, context_lengths), real_positions(question, question_lengths)
    real = in_question[:, :, None] & in_context[:, None]
    (context, context_keys), (question, question_keys) = (
        F.embedding(text, words).split([words.shape[1] - KEY_SIZE, KEY_SIZE], 2) for text in (context, question)
    )
    similarity = F.normalize(question_keys, dim=2) @ F.normalize(context_keys, dim=2).mT  # [B, N, M]
    equal = question_forms.mT[:, :, :, None] == context_forms.mT.contiguous()[:, :, None]
    same = equal.view(torch.uint8) & real[:, None]  # [B, R, N, M]. As bytes, the maxima are several times faster
    stems = same[:, -1].to(similarity.dtype)
    graded = torch.stack([stems / stems.sum(2, keepdim=True).clamp(min=1).to(stems.dtype), similarity.relu() * real], 1)
    context, question = (
        torch.cat([text, FEATURE_SCALE * torch.cat([same.amax(over), graded.amax(over)], 1).mT], 2)
        for text, over in ((context, 2), (question, 3))
    )
    return zero_padding(context, in_context), zero_padding(question, in_question)
