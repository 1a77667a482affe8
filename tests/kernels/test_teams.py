"""Threads that share one sequence: the team itself, and the LSTM on it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import torch

from fused_kernels import LSTM, quantize
from fused_kernels.cpu import crowding, launch, threads
from fused_kernels.lstm.roles import Shape
from tests.kernels.parity import assert_identical, launches, needs_numba

pytestmark = [needs_numba, pytest.mark.filterwarnings("ignore:LSTM with projections")]
PARTS, PHASES = 3, 2000


@contextmanager
def thread_count(count, crowded=False):
    """Whatever else runs on this machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with patch("fused_kernels.lstm.cpu.stacks.crowded", lambda: crowded):
            yield
    finally:
        torch.set_num_threads(before)


class Relay:
    def __init__(self):
        from fused_kernels.cpu.teams import board_size

        self.board = torch.zeros(board_size(PARTS), dtype=torch.int64)
        self.counters = self.board.view(1 + PARTS, -1)[:, 0]  # the finished pieces, then each part's claims
        self.totals, self.visits = torch.zeros(1 + PHASES, PARTS).long(), torch.zeros(PHASES, PARTS).long()

    def run(self, tasks):
        from tests.kernels.team_kernel import relay

        launch.run(relay, tasks, 16, self.board, self.totals, self.visits, PARTS, PHASES)

    def assert_complete(self):
        assert (self.visits == 1).all() and (self.totals == torch.arange(1 + PHASES)[:, None]).all()


@pytest.mark.parametrize("tasks", [1, PARTS])
def test_with_numba_every_piece_is_done_once_and_after_the_phase_before(tasks):
    """With one task, the others' threads never start."""
    relay = Relay()
    with thread_count(PARTS):
        relay.run(tasks)
    relay.assert_complete()


def test_with_numba_members_leave_a_stopped_thread_and_it_finishes_alone():
    relay = Relay()
    relay.counters[1 + 2] = 1  # a thread has claimed part 2 of the first phase, and the system has stopped it
    relay.run(2)
    assert relay.visits[0].tolist() == [1, 1, 0] and not relay.visits[1:].any()
    relay.totals[1, 2] = relay.visits[0, 2] = 1
    relay.counters[0] += 1
    relay.run(1)
    relay.assert_complete()


@pytest.mark.parametrize("workers", [1, 2, 3, 6, 16, 64, 192])
@pytest.mark.parametrize("rounded", [False, True])
def test_plans_keep_threads_busy_and_memory_bounded(rounded, workers):
    from fused_kernels.lstm.cpu import plans

    for D, H, B in ((1, 1024, 1), (2, 1024, 8), (1, 2048, 500), (2, 64, 512)):
        plan = plans.forward(Shape(D, H, H, H, rounded, rounded), B, 400, False, workers)
        assert plan.workers >= min(workers, 32) * 0.75
        weights, gates, caches = D * 4 * H * H, D * max(B, 400) * 4 * H, workers << 17
        assert plan.common <= 2 * (weights + gates) + caches


def results(module, x, lengths, hx):
    """Of a call, and then its gradients if it has any."""
    with torch.no_grad():
        output, state = module(x, hx, lengths=lengths)
    if not list(module.parameters()):
        return [output, *state]
    leaves = [each.clone().requires_grad_() for each in (x, *hx)]
    again, (h_n, c_n) = module(leaves[0], tuple(leaves[1:]), lengths=lengths)
    loss = again.square().sum() + h_n.sum() + c_n.square().sum()
    return [output, *state, again, *torch.autograd.grad(loss, [*leaves, *module.parameters()])]


@pytest.mark.parametrize(
    ("rounded", "options", "lengths"),
    [
        (False, {"hidden_size": 203}, [230]),
        (False, {"hidden_size": 270, "bidirectional": True}, [9, 0, 5]),
        (True, {"hidden_size": 403, "bidirectional": True, "bias": False}, [3, 7]),
        (True, {"hidden_size": 500, "proj_size": 141}, [6, 0]),
    ],
)
def test_with_numba_shared_units_give_the_bits_of_one_thread(rounded, options, lengths):
    from fused_kernels.lstm.cpu import plans

    lstm, B, T = LSTM(21, **options), len(lengths), max(lengths)
    D, H, P = 1 + lstm.bidirectional, lstm.hidden_size, lstm.proj_size or lstm.hidden_size
    inputs = torch.randn(T, B, 21), torch.tensor(lengths), (torch.randn(D, B, P), torch.randn(D, B, H))
    module = quantize(lstm) if rounded else lstm
    with thread_count(1), launches("lstm_forward", backend="numba"):
        expected = results(module, *inputs)
    assert plans.forward(Shape(D, 21, H, P, rounded, False), B, T, False, 8).boards
    assert rounded or expected[3].equal(expected[0])  # training and inference agree
    for count in (2, 3, 8):
        with thread_count(count):
            assert_identical(results(module, *inputs), expected)
            if rounded:  # with gradients on, a call takes the general path, whose launches are fenced
                assert module(inputs[0], inputs[2], lengths=inputs[1])[0].equal(expected[0])
    lstm.backend = "eager"
    exact = results(lstm.double().requires_grad_(), inputs[0].double(), inputs[1], tuple(x.double() for x in inputs[2]))
    for found, truth in zip(expected, exact, strict=False):
        assert (found - truth).norm() <= (0.03 if rounded else 2e-6) * truth.norm()


@torch.no_grad()
def test_with_numba_callers_that_crowd_the_cores_get_the_same_bits():
    lstm, x = LSTM(8, 256), torch.randn(40, 1, 8)
    with thread_count(4), ThreadPoolExecutor(4) as pool:
        expected = lstm(x)
        assert_identical(list(pool.map(torch.no_grad()(lambda _: lstm(x)), range(24))), [expected] * 24)


@pytest.mark.parametrize(("count", "expected"), [(2, []), (6, [3])])
@torch.no_grad()
def test_with_numba_a_crowded_machine_gets_half_the_threads_and_none_spins(count, expected, monkeypatch):
    lstm, x, sleeping, spinning = LSTM(8, 256), torch.randn(40, 1, 8), [], []
    with thread_count(1):
        alone = lstm(x)

    def noted(name, workers):
        call = getattr(threads, name)
        monkeypatch.setattr(threads, name, lambda *arguments: workers.append(arguments[0]) or call(*arguments))

    noted("call_without_spinning", sleeping)
    noted("call", spinning)
    with thread_count(count, crowded=True):
        assert_identical(lstm(x), alone)
    assert sleeping == expected and set(spinning) <= {1}


def test_crowding_follows_the_share_of_time_spent_waiting_for_a_core(monkeypatch):
    monkeypatch.setattr(crowding, "_lately", crowding._Lately())
    # The clock, the seconds run and waited in all, and the verdict.
    for now, ran, waited, verdict in [
        (1.0, 1.0, 0.01, False),
        (1.001, 1.0, 9.0, False),  # too soon to look again
        (1.1, 1.05, 0.06, True),
        (5.0, 1.051, 0.06, True),  # it has slept, which says nothing
        (5.1, 1.15, 0.062, False),
        (5.2, 0.001, 0.0, False),  # a forked child
        (5.3, 0.05, 0.05, True),
    ]:
        with patch("time.monotonic", return_value=now), patch.object(crowding, "_seconds", return_value=(ran, waited)):
            assert crowding.crowded() == verdict
