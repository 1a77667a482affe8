"""Downloads, against a server on loopback that stands in for SQuAD's site and for the hub."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from reader.data import download
from reader.data.download import fetch_defaults
from reader.errors import InputError

FILES = {"train": b"train" * 200_000, "dev": b"dev", "vectors": b"glove"}
GLOVE_PATH = "/stanfordnlp/glove/resolve/main/glove.6B.zip"
ADVICE = "--train FILE --dev FILE --vectors FILE.*--sample"


def sha256(key):
    return hashlib.sha256(FILES[key]).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        if self.path == GLOVE_PATH:
            headers = {"Location": f"{self.server.url}/vectors", "X-Linked-Etag": f'"{self.server.tag}"'}
            self.reply(302, headers | {"Content-Length": 0})
        elif self.path[1:] in self.server.files:
            self.reply(200, {"Content-Length": len(FILES[self.path[1:]]), "ETag": f'"{self.server.tag}"'})
        else:
            self.reply(404, {})

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path[1:], b""))

    def reply(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.tag, server.requests = dict(FILES), sha256("vectors"), []
        monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        for key in "train", "dev":
            monkeypatch.setitem(download._SQUAD, key, (f"{server.url}/{key}", sha256(key)))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_files_are_fetched_once(server):
    paths = fetch_defaults(squad=True, glove=True)
    assert {key: path.read_bytes() for key, path in paths.items()} == FILES
    server.requests.clear()
    assert fetch_defaults(squad=True, glove=True) == paths
    assert server.requests == []


def test_only_what_is_wanted_and_not_whole_in_the_cache_is_fetched(server):
    fetch_defaults(squad=True, glove=False)["dev"].write_bytes(b"damaged")
    assert fetch_defaults(squad=True, glove=False)["dev"].read_bytes() == FILES["dev"]
    assert server.requests == ["/train", "/dev", "/dev"]


@pytest.mark.parametrize("key", ["train", "vectors"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [(bytes.upper, "SHA256"), (lambda content: content[:-2], "2 more expected"), (None, "404")],
)
def test_a_bad_download_leaves_nothing(server, tmp_path, key, damage, message):
    del server.files[key]
    if damage:
        server.files[key] = damage(FILES[key])
    with pytest.raises(InputError, match=f"{message}.*{ADVICE}"):
        fetch_defaults(squad=key == "train", glove=key == "vectors")
    assert list(tmp_path.iterdir()) == []


def test_glove_is_not_taken_unchecked(server):
    server.tag = "abc"
    with pytest.raises(InputError, match="no SHA-256"):
        fetch_defaults(squad=False, glove=True)


def test_offline_mode_makes_no_request(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"HF_HUB_OFFLINE.*/train, .*/dev, glove.6B.zip.*{ADVICE}"):
        fetch_defaults(squad=True, glove=True)
    assert server.requests == []


@pytest.mark.parametrize("glove", [False, True])
def test_a_name_look_up_that_fails_is_reported(monkeypatch, glove):
    def look_up(*_, **__):
        raise socket.gaierror("no such name")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with pytest.raises(InputError, match=f"no such name.*{ADVICE}"):
        fetch_defaults(squad=not glove, glove=glove)
