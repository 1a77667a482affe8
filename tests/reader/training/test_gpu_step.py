"""The training step and its CUDA graphs. Their logic is tested everywhere, and the real thing on a GPU."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from reader import load_examples
from reader.data.batches import Shape
from reader.data.parcels import Parcel
from reader.model.config import MODELS
from reader.model.runtime import Runtime
from reader.training.graphs import CudaRecorder, GraphedStep
from reader.training.optimizer import Optimizer
from reader.training.ranks import ALONE, Ranks
from reader.training.settings import Settings
from reader.training.step import Step, ahead, seed_step
from tests.kernels.parity import DEVICE, assert_identical, launches, needs_bf16, needs_graphs, needs_triton
from tests.reader import toy

BUCKETS = (Shape(4, 64, 24, 256),)
PLAN = [np.arange(4), np.arange(4, 7), np.arange(5), np.arange(2, 6), np.arange(1)]  # the third fits no bucket


class Replaying:
    """Stands in for a CUDA graph: runs nothing at capture, and reads only the captured tensors at replay."""

    device = torch.device("cpu")

    def wait(self):
        pass

    def warm_up(self, work):
        return work()

    def capture(self, work):
        return work


class Failing(Replaying):
    def capture(self, work):
        raise RuntimeError("operation not permitted when stream is capturing")


def run(runtime, recorder=None, waits=False, strict=False, preset="v7", ranks=ALONE, plan=PLAN):
    config = toy.small(preset, dropout=0.2)
    batcher, vocabulary = toy.batcher_of(load_examples(toy.SAMPLE / "train.json")[::30], config)
    network = toy.network_of(config, vocabulary, runtime.backend).to(runtime.device)
    if waits:
        network.register_forward_hook(lambda module, inputs, outputs: outputs[0][0, 0].item() and None)
    recipe = {"optimizer": "muon", "weight_decay": 0.1} if preset == "fast" else {}
    optimizer = Optimizer(network, Settings(optimizer="sgd") if waits else Settings(**recipe), runtime)
    step = Step(network, optimizer, runtime, ranks)
    step = GraphedStep(step, BUCKETS, recorder) if recorder else step
    losses = []
    for number, batch in enumerate(ahead(plan * 2, replace(batcher, buckets=BUCKETS).batch)):
        batch = Parcel.of(batch, pinned=runtime.device.type == "cuda")
        if strict and number >= len(PLAN):
            torch.cuda.set_sync_debug_mode("error")
        try:
            seed_step(runtime.device, 0, number, 0)
            optimizer.lr.fill_(0.01 / (number + 1))
            losses.append(step(batch))
        finally:
            if strict:
                torch.cuda.set_sync_debug_mode("default")
    return step, (torch.stack(losses), network.state_dict())


@pytest.mark.parametrize("preset", ["v7", "fast"])
def test_each_batch_updates_the_weights_once(preset):
    runtime = Runtime.choose("cpu", "auto", "auto")
    step, state = run(runtime, Replaying(), preset=preset)
    assert step.replays == 7
    torch.testing.assert_close(state, run(runtime, preset=preset)[1], rtol=0, atol=0)


def test_a_failed_capture_says_why_once_and_trains_on():
    runtime = Runtime.choose("cpu", "auto", "auto")
    with pytest.warns(UserWarning, match="without CUDA graphs.*not permitted") as caught:
        _, state = run(runtime, Failing())
    assert len(caught) == 1
    torch.testing.assert_close(state, run(runtime)[1], rtol=0, atol=0)


@needs_graphs
@pytest.mark.parametrize("backend", ["eager", pytest.param("triton", marks=needs_triton)])
@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("preset", ["v7", "paper", "dcn", "rasor", "bidaf", "fast"])
def test_real_graphs_equal_plain_steps_and_never_wait(backend, precision, preset):
    runtime = Runtime.choose("cuda", precision, backend)
    with launches(*["lstm_backward"] * (backend == "triton")):
        step, state = run(runtime, CudaRecorder(runtime.device), strict=True, preset=preset)
    assert step.replays == 7
    torch.testing.assert_close(state, run(runtime, preset=preset)[1])


def fail_a_real_capture():
    runtime = Runtime.choose("cuda", "fp32", "auto")
    with pytest.warns(UserWarning, match="without CUDA graphs"):
        _, state = run(runtime, CudaRecorder(runtime.device), waits=True)
    torch.testing.assert_close(state, run(runtime, waits=True)[1])


@needs_graphs
def test_a_really_failed_capture_leaves_the_gpu_usable():
    """Under torch 2.11 it leaves the allocator unfit for later captures, so it gets a process of its own."""
    script = f"import {__name__} as t; t.fail_a_real_capture()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def graphed_rank(rank, meeting):
    """The second rank's batches come in another order, so the ranks warm up and capture at different steps."""
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    ranks, plan = Ranks(rank, 2), PLAN[2 * rank :] + PLAN[: 2 * rank]
    step, (_, weights) = run(toy.CPU, Replaying(), ranks=ranks, plan=plan)
    assert step.replays == 7
    assert_identical(weights, run(toy.CPU, ranks=ranks, plan=plan)[1][1])
    torch.distributed.all_gather_object(both := [None, None], weights)
    assert_identical(*both)
    assert not weights["embedding.filters"].equal(run(toy.CPU, plan=plan)[1][1]["embedding.filters"])
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_average_between_the_backward_graph_and_the_update_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(graphed_rank, (tmp_path / "meeting",), nprocs=2)


@needs_bf16
@pytest.mark.parametrize("preset", MODELS)
def test_working_copies_in_bf16_give_the_gradient_of_fp32(preset):
    config, found = toy.small(preset, hidden_size=8), []
    batcher, vocabulary = toy.batcher_of(load_examples(toy.SAMPLE / "train.json")[::30], config)
    for dtype in (torch.float32, torch.bfloat16):
        network, runtime = toy.network_of(config, vocabulary).to(DEVICE), Runtime(DEVICE, dtype, "auto")
        optimizer = Optimizer(network, Settings(), runtime)
        Step(network, optimizer, runtime).backward(batcher.batch(np.arange(8)))
        found.append(optimizer.flat)
    assert not found[0].equal(found[1])
    assert torch.cosine_similarity(*found, 0) > 0.95


def test_a_parcel_holds_its_batch_aligned():
    batch = toy.batcher_of(load_examples(toy.SAMPLE / "train.json")[:3], toy.SMALL)[0].batch(np.arange(3))
    opened = Parcel.of(batch).to(DEVICE)
    assert_identical(opened, batch.to(DEVICE))
    assert all(tensor.data_ptr() % 16 == 0 for tensor in opened)
