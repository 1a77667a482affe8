"""`fast` on a CPU needs no PyTorch, and once it is compiled, no Numba."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

from fused_kernels.cpu import threads
from reader import InputError, Reader
from reader.inference import network
from tests.kernels.parity import launches, needs_numba
from tests.reader import toy

pytestmark = needs_numba
QUESTION, CONTEXT = "Who refitted the ferry?", "The ferry was refitted in 2004 by Lind Marine."
FAST = toy.INPUTS.parent / "stored" / "presets" / "fast"


def without_torch(program, cwd):
    script = f"import sys\nsys.modules['torch'] = None\n{program}"
    return subprocess.run([sys.executable, "-c", script], cwd=cwd, capture_output=True, text=True)


def test_everything_that_answers_works_without_torch(qa, tmp_path):
    pytest.importorskip("tantivy")
    (tmp_path / "ferry.txt").write_text(CONTEXT)
    (tmp_path / "key.csv").write_text(f"question,answer\n{QUESTION},Lind Marine")
    program = f"""
import pickle
from reader import Reader, ask, predict
Reader.from_pretrained().save_pretrained("saved")
qa = pickle.loads(pickle.dumps(Reader.from_pretrained("saved", device=-1, threads=2)))
print(qa({QUESTION!r}, {CONTEXT!r}, top_k=2)[0]["answer"])
predict.main(["-q", {QUESTION!r}, "--context-file", "ferry.txt", "--html", "heat.html"])
ask.main(["ferry.txt", "-q", {QUESTION!r}, "--json"])
ask.main(["ferry.txt", "--check", "key.csv", "--json"])
assert "numba" not in sys.modules
"""
    done = without_torch(program, tmp_path)
    assert done.returncode == 0, done.stderr
    called, *printed = done.stdout.splitlines()
    predicted, asked, checked = map(json.loads, printed)
    assert called == asked[0]["answer"] == "Lind Marine" and predicted == qa(QUESTION, CONTEXT)
    assert checked["right_first"]["count"] == 1 and "<mark" in (tmp_path / "heat.html").read_text()


def test_the_kernels_sources_need_no_torch(tmp_path):
    done = without_torch("from reader.inference.native.kernels import windows, words", tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("module", "arguments"),
    [("predict", [FAST.with_name("v7"), "-q", QUESTION, "--context", CONTEXT]), ("train", ["--sample"])],
)
def test_what_needs_torch_says_so(module, arguments, tmp_path):
    program = f"sys.argv[1:] = {[module, *map(str, arguments)]!r}\nfrom reader.__main__ import main\nmain()"
    done = without_torch(program, tmp_path)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "pip install torch" in done.stderr


def test_one_question_waits_for_no_library_that_it_does_not_use(qa, tmp_path):
    pytest.importorskip("tantivy")
    (tmp_path / "ferry.txt").write_text(CONTEXT)
    program = f"""
from reader import ask, predict
predict.main(["-q", {QUESTION!r}, "--context", {CONTEXT!r}])
ask.main(["ferry.txt", "-q", {QUESTION!r}])
print(*sys.modules)
"""
    loaded = [set(without_torch(program, tmp_path).stdout.splitlines()[-1].split()) for _ in range(2)][1]
    unused = "numba loky tqdm filelock tabulate huggingface_hub lxml turbohtml markdown_it pypdfium2 anydoc docutils"
    assert "tantivy" in loaded and not loaded.intersection(unused.split())


def test_the_ops_keep_their_names_whatever_is_imported_first():
    script = """
import sys, fused_kernels
assert "torch" not in sys.modules and set(fused_kernels.__all__) <= set(dir(fused_kernels))
import fused_kernels.coattention.eager
from fused_kernels.span_scores import op
from fused_kernels import *
assert all(callable(globals()[name]) and callable(getattr(fused_kernels, name)) for name in fused_kernels.__all__)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_after_torch_the_import_registers_the_operators_that_a_saved_graph_needs():
    script = "import torch, fused_kernels; torch.ops.fused_reader.coattention, torch.ops.fused_reader.span_scores"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_fast_answers_on_the_cpu_unless_a_gpu_is_asked_for(monkeypatch):
    asked = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(network, "open_network", lambda model, device, *_: asked.append(device))
    for device in (None, "auto", -1, torch.device("cpu")):
        with launches("fast_read", backend="numba"):
            Reader.from_pretrained(FAST, device=device)(QUESTION, CONTEXT)
    for options in ({"device": "cuda"}, {"precision": "bf16"}, {"backend": "triton"}, {"backend": "eager"}):
        Reader.from_pretrained(FAST, **options)
    Reader.from_pretrained(FAST.with_name("v7"))
    assert asked == ["cuda", None, None, "cpu", None]  # None leaves it to the runtime, which takes a GPU


@pytest.mark.parametrize(("preset", "function"), [("fast", "call_without_spinning"), ("v7", "call")])
def test_threads_are_those_asked_for_and_change_no_answer(preset, function, monkeypatch):
    used, call, before = [], getattr(threads, function), torch.get_num_threads()
    monkeypatch.setattr(threads, function, lambda workers, *rest: used.append(workers) or call(workers, *rest))
    found = []
    for count in (1, 3):
        found.append(
            Reader.from_pretrained(FAST.with_name(preset), device="cpu", threads=count)([QUESTION] * 8, CONTEXT)
        )
        assert max(used) == count and torch.get_num_threads() == before
    assert found[0] == [pytest.approx(one) for one in found[1]]
    with pytest.raises(InputError, match="threads must be an integer of at least 1"):
        Reader.from_pretrained(FAST, threads=0)


def test_without_torch_the_threads_are_the_usable_cores(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 2, 5}, raising=False)
    for setting, expected in (("", 3), ("2", 2), ("64", 3), ("many", 3)):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert threads.count() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.pop("mixer.own.bias"), r"mixer.own.bias should be \[\d+\], not absent"),
        (lambda x: x.update(more=torch.ones(2)), "more should be absent"),
        (lambda x: x.update({"encoder.key.weight": torch.ones(32, 1)}), "encoder.key.weight should be"),
        (lambda x: x["embedding.bias"].fill_(torch.inf), "embedding.bias is not finite"),
    ],
)
def test_weights_that_do_not_fit_never_reach_the_kernels(tmp_path, change, message):
    folder = shutil.copytree(FAST, tmp_path / "model")
    change(weights := {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()})
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=f"model.safetensors.*{message}"):
        Reader.from_pretrained(folder)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_weights_of_any_float_type_open(tmp_path, dtype):
    folder, found = shutil.copytree(FAST, tmp_path / "model"), []
    weights = {name: x.to(dtype) for name, x in load_file(FAST / "model.safetensors").items()}
    for stored in (dtype, torch.float32):
        save_file({name: x.to(stored) for name, x in weights.items()}, folder / "model.safetensors")
        found.append(Reader.from_pretrained(folder)(QUESTION, CONTEXT, top_k=3))
    assert found[0] == found[1]
