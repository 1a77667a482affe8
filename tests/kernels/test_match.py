from functools import partial

import pytest
import torch
import torch.nn.functional as F

from fused_kernels.masks import real_positions
from fused_kernels.match import KEY_SIZE, match
from tests.kernels.calls import occurrences_of
from tests.kernels.parity import (
    BACKENDS_AND_DTYPES,
    DEVICE,
    ON_GPU,
    assert_exact,
    assert_identical,
    assert_parity,
    differentiate,
    launches,
    needs_numba,
)

SHAPES = [(1, 1, 1, 1, 1), (3, 37, 5, 20, 9), (2, 6, 35, 300, 130)]  # B, M, N, U, E
if ON_GPU:
    SHAPES += [(16, 200, 24, 2000, 90)]


def reference(words, context, question, occurrences):
    """One word at a time."""
    keys, results = F.normalize(words[:, -KEY_SIZE:]), []
    for (ids, lengths, forms), (other_ids, other_lengths, other_forms) in ((context, question), (question, context)):
        features = words.new_zeros(*ids.shape, 5)
        for b, (length, other) in enumerate(zip(lengths.tolist(), other_lengths.tolist(), strict=True)):
            for t in range(length if other else 0):
                occurs = (other_forms[b, :other] == forms[b, t]).any(0).to(words.dtype)
                repeats = (context[2][b, : context[1][b], -1] == forms[b, t, -1]).sum().clamp(min=1)
                cosine = (keys[other_ids[b, :other]] @ keys[ids[b, t]]).max().relu()
                features[b, t] = 2 * torch.cat([occurs, occurs[-1:] / repeats, cosine[None]])
        results.append(torch.cat([words[ids, :-KEY_SIZE] * real_positions(ids, lengths)[:, :, None], features], 2))
    return results


def make(B, M, N, U, E, dtype):
    forms, texts = torch.stack([torch.arange(U) // size for size in (1, 2, 5)], 1).int(), []
    for T in (M, N):
        ids, lengths = torch.randint(U, (B, T)), torch.randint(0, T + 1, (B,))
        lengths[-1], lengths[0] = 0, T
        texts.append(tuple(x.to(DEVICE) for x in (ids, lengths, forms[ids])))
    gradients = [torch.randn(B, T, E + 5).to(DEVICE, dtype) for T in (M, N)]
    return (
        [torch.randn(U, E + KEY_SIZE).to(DEVICE, dtype)],
        {"context": texts[0], "question": texts[1], "occurrences": occurrences_of(*texts, U)},
        gradients,
    )


@pytest.mark.parametrize(("backend", "dtype"), BACKENDS_AND_DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_parity(shape, backend, dtype):
    (inputs, texts, gradients), fused = make(*shape, dtype), partial(match, backend=backend)
    eager = partial(match, **texts, backend="eager")
    exact = differentiate(eager, [inputs[0].double()], gradients)
    if dtype == torch.float32 and shape[0] < 16:
        assert_exact(exact, differentiate(partial(reference, **texts), [inputs[0].double()], gradients))
    with launches("match_forward", "match_backward", *["sum_by_word"] * (backend == "triton"), backend=backend):
        found = differentiate(partial(fused, **texts), inputs, gradients)
    assert_parity(found, differentiate(eager, inputs, gradients), exact, dtype)
    assert_identical(differentiate(partial(fused, **texts), inputs, gradients), found)


@needs_numba
def test_a_key_that_is_not_a_number_spreads_as_in_eager():
    (words,), texts, _ = make(1, 7, 3, 20, 4, torch.float32)
    words[texts["context"][0][0, 2], -1] = torch.nan
    with launches("match_forward", backend="numba"):
        found = match(words, **texts, backend="numba")
    assert found[1][0, :, -1].isnan().all()
    torch.testing.assert_close(tuple(found), match(words, **texts, backend="eager"), equal_nan=True)
