"""Windows' rule, imitated on Linux: a file that this process has open or mapped cannot be deleted, renamed or replaced.

Nor can a folder that holds one be renamed. A second handle in this process stands for another program's.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path

import pytest

SHARING_VIOLATION = 32


def in_use():
    paths = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()}
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            paths.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    return paths


def _violation(path):
    error = PermissionError(errno.EACCES, "It is being used by another process", os.fspath(path))
    error.winerror = SHARING_VIOLATION
    return error


def imitate(monkeypatch):
    """Returns a list that gains the name of each file for which a call is refused."""
    if not os.path.exists("/proc/self/maps"):
        pytest.skip("the imitation finds open files in Linux's /proc")
    refused = []

    def guarded(call):
        def refusing(*paths, **options):
            folder = "" if options.get("dir_fd") is None else f"/proc/self/fd/{options['dir_fd']}"
            held = in_use()
            for path in paths:
                parent, name = os.path.split(os.path.join(folder, os.fsdecode(path)))
                whole = os.path.join(os.path.realpath(parent), name)
                if any(f"{one}/".startswith(f"{whole}/") and os.path.isfile(one) for one in held):
                    refused.append(name)
                    raise _violation(path)
            return call(*paths, **options)

        return refusing

    for name in ("unlink", "remove", "rename", "replace"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    monkeypatch.setattr("reader.formats.storage._PATIENCE_SECONDS", 0.1, raising=False)
    return refused
