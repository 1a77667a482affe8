"""The recipe for serving answers, as docs/install.md gives it."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest

waitress = pytest.importorskip("waitress")
pytest.importorskip("flask")


def test_the_recipe_serves_answers_and_names_bad_input(qa):
    page = (Path(__file__).parents[2] / "docs" / "install.md").read_text("utf-8")
    exec(re.search(r"```python\n(# serve\.py.*?)```", page, re.DOTALL)[1], recipe := {"__name__": "serve"})
    host = re.search(r"waitress-serve --listen=([\d.]+):\d+ serve:app", page)[1]
    assert host == "127.0.0.1"
    server = waitress.create_server(recipe["app"], host=host, port=0)
    threading.Thread(target=server.run, daemon=True).start()

    def post(body):
        connection = HTTPConnection(host, int(server.effective_port), timeout=60)
        connection.request("POST", "/answer", json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
        connection.close()
        return response.status, json.loads(content) if response.status in (200, 400) else None

    asked = {"question": "Who came?", "context": "Ines came on foot."}
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(post, [asked] * 8)) == [(200, qa(asked))] * 8
        assert post({"question": "Who came?"}) == (400, {"error": "the context is missing"})
        assert post(7)[0] == 400 and post(asked | {"context": "a " * 600_000})[0] == 413
    finally:
        server.trigger.pull_trigger(server.close)  # on the server's own thread
        server.task_dispatcher.shutdown()
