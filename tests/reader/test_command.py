import json

from tests.reader import toy


def test_one_command_leads_to_the_others(model):
    done = toy.command("reader", "predict", model, "--question", "Which colour?", "--context", "a red wall stood")
    assert json.loads(done.stdout)["answer"] == "red"
    assert "--resume" in toy.command("reader", "train", "--help").stdout
    done = toy.command("reader", "evaluate", "absent.json", "absent.json")
    assert (done.returncode, done.stderr) == (1, "error: absent.json: No such file or directory\n")
    assert toy.command("reader", "guess").returncode == 2
