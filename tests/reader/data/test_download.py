"""Downloads, against a server on loopback that stands in for SQuAD's site and for the hub."""

import errno
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from reader.data import download, hub
from reader.data.download import fetch_defaults
from reader.errors import InputError

FILES = {"train": b"train" * 200_000, "dev": b"dev", "vectors": b"PK\5\6" + bytes(16) + b"\5\0glove"}  # an empty zip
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
    fetch_defaults(squad=False, glove=True)["vectors"].write_bytes(b"")
    assert fetch_defaults(squad=False, glove=True)["vectors"].read_bytes() == FILES["vectors"]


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


def test_a_hub_that_never_replies_is_given_up_for_what_its_cache_holds(tmp_path, monkeypatch):
    (cached := tmp_path / "models--some--one" / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (cached / "config.json").touch()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", url := f"http://127.0.0.1:{silent.getsockname()[1]}")
        for module in hub, download:
            monkeypatch.setattr(module, "SILENT_SECONDS", 0.1)
        with pytest.raises(InputError, match=f"timed out.*{ADVICE}"):
            fetch_defaults(squad=False, glove=True)
        monkeypatch.setattr(constants, "ENDPOINT", url)  # only now, as GloVe's address is made from the usual one
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        with pytest.raises(InputError, match="gave no such model.*Timeout"):
            hub.fetch("some/other", ["config.json"], "model")
        assert hub.fetch("some/one", ["config.json"], "model", "a" * 40) == cached


def test_a_hub_cache_that_cannot_be_written_is_done_without(monkeypatch):
    def snapshot(*_, cache_dir=None, **__):
        if cache_dir is None:
            raise OSError(errno.EROFS, "Read-only file system")
        return cache_dir

    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    assert hub.fetch("some/one", ["config.json"], "model").is_dir()
