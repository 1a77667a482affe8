import os

import pytest
import torch

from tests.kernels.guards import guarded_call


@pytest.fixture(autouse=True)
def seeded_with_poisoned_memory(monkeypatch):
    """Fresh tensors hold NaN, or 77 if they are integers, so that an entry that a kernel skips shows."""
    torch.manual_seed(0)

    def poisoned(allocate):
        def wrapper(*args, **kwargs):
            tensor = allocate(*args, **kwargs)
            if type(tensor) is torch.Tensor and not tensor.requires_grad:
                tensor.fill_(float("nan") if tensor.is_floating_point() else 77)
            return tensor

        return wrapper

    monkeypatch.setattr(torch, "empty_like", poisoned(torch.empty_like))
    monkeypatch.setattr(torch.Tensor, "new_empty", poisoned(torch.Tensor.new_empty))


@pytest.fixture(autouse=True)
def guarded_cpu_launches(monkeypatch):
    if os.name == "posix":
        monkeypatch.setattr("fused_kernels.cpu.launch.call", guarded_call)
