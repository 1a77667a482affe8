"""Launchers of the coattention kernels: two launches forward and two backward. All tensors are contiguous.

The affinity is stored in fp32, question-major, and only its real entries are read back. At SQuAD's 12 question tokens
that is 48 bytes per context row, where recomputing it would read the row's 400 bytes again in two more passes.
"""

from dataclasses import replace

import torch
from torch import Tensor

from fused_kernels import launch
from fused_kernels.coattention.triton import backward_kernels, forward_kernels
from fused_kernels.launch import cdiv, dot_precision, padded
from fused_kernels.tuning import Tiles, tiles_for

_QUESTIONS = 32  # question positions per tile: 99.9% of SQuAD's questions take one tile
_COLUMNS = 128  # columns of the result per tile
_TUNED_ROW_BYTES = 512  # a row of 200, padded to 256, in 16 bits
_MIN_TILES_PER_SPLIT = 4  # a split costs one more launch, which a shorter walk would not earn back


def forward(
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float,
    projection: Tensor | None,
) -> list[Tensor]:  # fmt: skip
    affinity, values, column_lse = summarise(context, question, context_mask, question_mask, scale)
    attended = values if projection is None else (values @ projection).contiguous()
    result, row_lse = attend(affinity, attended, context_mask, question_mask)
    return [result, values, affinity, column_lse, row_lse] + ([] if projection is None else [attended])


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float,
    projection: Tensor | None,
) -> list[Tensor | None]:  # fmt: skip
    if not d_results[0].numel():  # with a projection of width 0 no program ran, so `row_lse` was never written
        zeros = [None if x is None else torch.zeros_like(x) for x in (context, question, projection)]
        return [*zeros[:2], None, None, None, zeros[2]]
    (values, affinity, column_lse, row_lse), masks = saved[:4], (context_mask, question_mask)
    attended = values if projection is None else saved[4]
    d_attended, d_weights, row_delta = attend_backward(d_results[0], affinity, attended, row_lse, *masks)
    d_values = d_attended if projection is None else (d_attended @ projection.mT).contiguous()
    d_context, d_question = summarise_backward(
        d_values, d_weights, row_delta, context, affinity, values, column_lse, row_lse, *masks, scale
    )
    d_projection = None
    if projection is not None and wanted[5]:
        if projection.dim() == 2:
            values, d_attended = values.flatten(0, 1), d_attended.flatten(0, 1)
        d_projection = values.mT @ d_attended
    return [d_context, d_question, None, None, None, d_projection]


def summarise(
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Affinity [B, N, M], values = cat([question, summary]) [B, N, 2H], and log-sum-exps over the context [B, N]."""
    (B, M, H), N = context.shape, question.shape[1]
    tiles, block = _whole_row_plan("coattention.summarise", context)
    if context.element_size() == 4:
        tiles = replace(tiles, registers=255)
    columns = B * cdiv(N, block["BN"])
    splits = _splits(columns, cdiv(M, block["BM"]), context.device)

    affinity = context.new_empty(B, N, M, dtype=torch.float32)
    values = context.new_empty(B, N, 2 * H)
    column_lse = context.new_empty(B, N, dtype=torch.float32)
    # Each split gives the summary of its own share of the context, with that share's log-sum-exp.
    shares = context.new_empty(B, N, splits, H, dtype=torch.float32) if splits > 1 else None
    share_lse = context.new_empty(B, N, splits, dtype=torch.float32) if splits > 1 else column_lse
    launch.run(
        forward_kernels.coattention_summarise, columns * splits, tiles,
        context, question, context_mask, question_mask, affinity, values, shares, share_lse, scale, M, N, splits,
        **block, PRECISION=dot_precision(context.dtype),
    )  # fmt: skip
    if splits > 1:
        launch.run(
            forward_kernels.coattention_merge, B * N, Tiles(1, 2, 1),
            shares, share_lse, values, column_lse, splits, H=H, BH=block["BH"],
        )  # fmt: skip
    return affinity, values, column_lse


def attend(affinity: Tensor, values: Tensor, context_mask: Tensor, question_mask: Tensor) -> tuple[Tensor, Tensor]:
    """softmax(affinity over the question) @ values [B, M, P], and that softmax's log-sum-exps [B, M]."""
    (B, N, M), P = affinity.shape, values.shape[2]
    tiles, block = _column_plan("coattention.attend", values)
    result = values.new_empty(B, M, P)
    row_lse = affinity.new_empty(B, M)
    launch.run(
        forward_kernels.coattention_attend, B * cdiv(M, block["BM"]) * cdiv(P, block["BP"]), tiles,
        affinity, values, context_mask, question_mask, result, row_lse, M, N,
        **block, PRECISION=dot_precision(values.dtype),
    )  # fmt: skip
    return result, row_lse


def attend_backward(
    d_result: Tensor, affinity: Tensor, values: Tensor, row_lse: Tensor, context_mask: Tensor, question_mask: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Gradients of the values [B, N, P] and of the softmax's weights [B, N, M], and the latter's mean [B, M]."""
    (B, N, M), P = affinity.shape, values.shape[2]
    tiles, block = _column_plan("coattention.attend_backward", values)
    d_values, d_weights, row_delta = torch.empty_like(values), torch.empty_like(affinity), torch.empty_like(row_lse)
    programs = cdiv(N, block["BN"]) * cdiv(P, block["BP"]) + cdiv(M, block["BM"])
    launch.run(
        backward_kernels.coattention_attend_backward, B * programs, tiles,
        d_result, affinity, values, row_lse, context_mask, question_mask, d_values, d_weights, row_delta, M, N,
        **block, PRECISION=dot_precision(values.dtype),
    )  # fmt: skip
    return d_values, d_weights, row_delta


def summarise_backward(
    d_values: Tensor,
    d_weights: Tensor,
    row_delta: Tensor,
    context: Tensor,
    affinity: Tensor,
    values: Tensor,
    column_lse: Tensor,
    row_lse: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """Gradients of the context [B, M, H] and the question [B, N, H], through both softmaxes."""
    (B, M, H), N = context.shape, values.shape[1]
    tiles, block = _whole_row_plan("coattention.summarise_backward", context)
    block["BN"] = 16  # this kernel holds three question tiles at once. At full height they spill under Triton 3.6
    question_tiles, context_tiles = cdiv(N, block["BN"]), cdiv(M, block["BM"])
    splits = _splits(B * question_tiles, context_tiles, context.device)

    d_context = torch.empty_like(context)
    d_question = context.new_empty(B, N, splits, H, dtype=context.dtype if splits == 1 else torch.float32)
    launch.run(
        backward_kernels.coattention_summarise_backward, B * (question_tiles * splits + context_tiles), tiles,
        d_values, d_weights, row_delta, context, affinity, values, column_lse, row_lse, context_mask, question_mask,
        d_context, d_question, scale, M, N, splits,
        **block, PRECISION=dot_precision(context.dtype),
    )  # fmt: skip
    return d_context, d_question.view(B, N, H) if splits == 1 else d_question.sum(2).to(context.dtype)


def _whole_row_plan(name: str, context: Tensor) -> tuple[Tiles, dict[str, int]]:
    """The tiles of a kernel that holds whole rows on chip. The more bytes a row takes, the fewer rows a tile has.

    Without tensor cores a dot holds more of its operands in registers, so fp32 gets the smallest tiles at any width.
    """
    H, narrow = context.shape[2], context.element_size() == 2
    shrink = max(1 if narrow else 2, padded(H) * context.element_size() // _TUNED_ROW_BYTES)
    tiles = tiles_for(name, context.device, as_timed=shrink == 1)
    block = {"H": H, "BH": padded(H), "BM": max(16, tiles.rows // shrink**2), "BN": max(16, _QUESTIONS // shrink)}
    return tiles, block


def _column_plan(name: str, values: Tensor) -> tuple[Tiles, dict[str, int]]:
    P, shrink = values.shape[2], values.element_size() // 2
    tiles = tiles_for(name, values.device, as_timed=shrink == 1)
    return tiles, {"P": P, "BP": min(padded(P), _COLUMNS // shrink), "BM": tiles.rows, "BN": _QUESTIONS // shrink}


def _splits(programs: int, context_tiles: int, device: torch.device) -> int:
    """How many programs share each walk over a context: more than one when the batch cannot fill the GPU."""
    return max(1, min(launch.multiprocessors(device) // max(programs, 1), context_tiles // _MIN_TILES_PER_SPLIT))
