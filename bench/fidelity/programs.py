"""Runs the renderers, which are given no network."""

import subprocess

OFFLINE = "unshare", "--net", "--map-current-user"  # the command after it has a network of its own, with no way out
_SECONDS = 600


def run_offline(*command: object) -> bytes:
    return subprocess.run([*OFFLINE, *map(str, command)], capture_output=True, timeout=_SECONDS).stdout
