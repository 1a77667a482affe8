import json
import subprocess
import sys

import reader
from tests.reader import toy


def test_one_command_leads_to_the_others(model):
    done = toy.command("reader", "predict", model, "--question", "Which colour?", "--context", "a red wall stood")
    assert json.loads(done.stdout)["answer"] == "red"
    assert "--resume" in toy.command("reader", "train", "--help").stdout
    done = toy.command("reader", "evaluate", "absent.json", "absent.json")
    assert (done.returncode, done.stderr) == (1, "error: absent.json: No such file or directory\n")
    assert toy.command("reader", "--version").stdout == f"fused-reader {reader.__version__}\n"
    assert toy.command("reader", "guess").returncode == 2


def test_nothing_needs_torchscript_to_import_train_or_answer(tmp_path, colours):
    script = """
import sys, torch
def gone(*_, **__):
    raise AssertionError("torch.jit.script was called")
torch.jit.script = gone
from reader import Reader, train
train.main(sys.argv[2:])
print(Reader.from_pretrained(sys.argv[1])("Which colour?", "red")["answer"])
"""
    flags = toy.flags(tmp_path, colours, "--model", "fast", "--max-steps", 1)
    done = subprocess.run([sys.executable, "-c", script, tmp_path, *flags], capture_output=True, text=True)
    assert done.stdout == "red\n", done.stderr
