"""Whether other work is competing for the cores, by how long the calling thread has lately waited for one.

Linux counts that for each thread. On other systems the cores never seem crowded.
"""

import threading
import time

_WINDOW = 0.02  # seconds, which is a few time slices
_CROWDED_SHARE = 0.25  # of the time in which the thread could have run. Sharing a core with one other makes it 0.5


class _Lately(threading.local):
    looked = -_WINDOW  # the time of the last look
    ran = waited = 0.0  # the thread's seconds in all, at the last verdict
    crowded = False


_lately = _Lately()


def crowded() -> bool:
    """The verdict on the last window in which this thread had work. It reads the counts at most once in a window."""
    lately, now = _lately, time.monotonic()
    if now - lately.looked >= _WINDOW:
        lately.looked = now
        all_ran, all_waited = _seconds()
        ran, waited = all_ran - lately.ran, all_waited - lately.waited
        if not 0 <= ran + waited < _WINDOW:  # the counts begin again in a forked child
            lately.ran, lately.waited = all_ran, all_waited
            lately.crowded = ran >= 0 and waited > _CROWDED_SHARE * (ran + waited)
    return lately.crowded


def _seconds() -> tuple[float, float]:
    """How long this thread has run, and how long it has waited for a core."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            ran, waited, _ = file.read().split()
    except OSError:
        return 0.0, 0.0
    return int(ran) / 1e9, int(waited) / 1e9
