"""`python -m reader.train --model fast` on real SQuAD, with every Triton launch executed as compiled code."""

from fused_kernels import launch
from reader import train
from tests.kernels.parity import needs_ptx, needs_triton
from tests.ptx import launches
from tests.reader.training.test_convergence import CHAINS, KERNELS, astray, following_eager

STEPS, BATCH_SIZE = 8, 8


@needs_ptx
@needs_triton
def test_every_gradient_follows_eagers(squad_for_training, tmp_path):
    flags = "--model", "fast", "--train", squad_for_training, "--backend", "triton", "--precision", "bf16"
    flags += "--max-steps", STEPS, "--batch-size", BATCH_SIZE, "--log-every", 1, "--out", tmp_path
    asked_before, executed_before = launch.counts.copy(), launches.executed.copy()
    with following_eager() as errors:
        assert train.main(list(map(str, flags))) == 0

    executed = launches.executed - executed_before
    assert executed == launch.counts - asked_before
    assert all(executed[kernel] >= STEPS for kernel in (*KERNELS, *CHAINS, "highway_backward", "pool_backward"))
    name, (ours, plain) = max(errors.items(), key=lambda item: item[1][0] / item[1][1])
    print(f"{len(errors)} parameters. Beside eager in bf16, {name} errs most: {ours:.1e} against {plain:.1e}")
    assert astray(errors) == set()
