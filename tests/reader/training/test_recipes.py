import numpy as np
import pytest
import torch

from fused_kernels.orthogonalise.eager import orthogonalise
from reader import InputError, train
from reader.data.crops import grown
from reader.data.vocabulary import Vocabulary
from reader.training.checkpoint import Checkpoint
from reader.training.muon import matrices
from reader.training.optimizer import Optimizer
from reader.training.settings import Settings
from reader.training.step import Step
from tests.reader import toy
from tests.reader.toy import small


def test_muon_moves_matrices_and_adam_the_rest():
    torch.manual_seed(0)
    layer = torch.nn.Linear(16, 9)
    weight, bias, mean = layer.weight.detach().clone(), layer.bias.detach().clone(), 0
    optimizer = Optimizer(layer, Settings(optimizer="muon", lr=0.1, weight_decay=0.5, clip_norm=0), toy.CPU)
    for _ in range(3):
        gradient = torch.randn(9, 16)
        optimizer.gradients["weight"].copy_(gradient), optimizer.gradients["bias"].fill_(1)
        optimizer.update()
        mean = 0.9 * mean + gradient
        weight = 0.95 * weight - 0.1 * 0.2 * 4 * orthogonalise([gradient + 0.9 * mean])[0]
    torch.testing.assert_close((layer.weight.detach(), layer.bias.detach()), (weight, bias - 0.3))


def test_tables_are_not_matrices_whatever_their_shape():
    config = small("paper", vector_size=8, hidden_size=8)
    network = toy.network_of(config, Vocabulary.of(["a"], np.ones((1, 8), np.float32)))
    assert min(*network.embedding.characters.shape, *network.embedding.special.shape) == 8
    assert {name.rpartition(".")[2][:9] for name in matrices(network)} == {"weight_ih", "weight_hh"}


@pytest.fixture
def seen(monkeypatch):
    """Each step's context length and learning rate."""
    seen, step = [], Step.__call__

    def watched(self, batch):
        seen.append((batch.shape.context, self.optimizer.lr.item()))
        return step(self, batch)

    monkeypatch.setattr(Step, "__call__", watched)
    return seen


def test_crops_grow_until_they_are_whole_and_a_resumed_run_goes_on_growing(tmp_path, seen):
    data = toy.colour_file(tmp_path / "data", 8, words=80)
    toy.train(tmp_path / "run", data, "--model", "v1", "--crop", 8, "--crop-doubling", 1, "--max-steps", 2)
    train.main(["--resume", "--out", str(tmp_path / "run"), "--max-steps", "8"])
    lengths = [length for length, _ in seen]
    assert lengths == [16, 32, 64, *5 * [lengths[7]]] and lengths[7] > 64  # the eighth step is always whole
    assert (grown(8, 1, 10**9, 600), grown(8, 0, 10**9, 600), grown(0, 1, 5, 600)) == (600, 8, 0)


@pytest.mark.parametrize("choice", [("--model", "fast"), ("--model", "dcn", "--recipe", "fast")])
def test_the_fast_recipe_crops_warms_up_cools_down_and_uses_muon(tmp_path, seen, choice):
    toy.train(tmp_path / "run", toy.colour_file(tmp_path / "data", 8, words=80), *choice, "--max-steps", 40)
    lengths, rates = zip(*seen, strict=True)
    assert [length > 32 for length in lengths] == 5 * [*7 * [False], True] and min(lengths) == 32
    shares = [1 / 30, 0.25, 0.5, 0.75, *17 * [1], *(n / 20 for n in range(19, 0, -1))]
    assert rates == pytest.approx([0.008 * share for share in shares])
    run = Checkpoint.load(tmp_path / "run")
    assert (run.config.dropout, run.settings.weight_decay) == (0.05, 0.05)
    assert [f"{kind}.encoder.lstm.weight_hh_l0" in run.optimizer for kind in ("mean", "square")] == [True, False]


def test_a_recipe_leaves_the_architecture_alone_and_cannot_change_on_resume(tmp_path, colours):
    toy.train(tmp_path, colours, "--model", "fast", "--recipe", "plain", "--max-steps", 1)
    run = Checkpoint.load(tmp_path)
    assert (run.config.mixer, run.settings.optimizer, run.settings.crop) == ("fusion", "adam", 0)
    with pytest.raises(InputError, match="--recipe plain, not fast"):
        train.main(["--resume", "--out", str(tmp_path), "--recipe", "fast"])


def test_fine_tuning_goes_to_the_folder_of_its_own_preset(tmp_path, colours, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.train("start", colours, "--model", "fast", "--max-steps", 0)
    for start in ("start", "runs/fast"):
        train.main(["--init", start, "--train", str(colours), "--max-steps", "1"])
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["fast", "fast-tuned"]
    assert Checkpoint.load(tmp_path / "runs" / "fast-tuned").settings.optimizer == "adam"
