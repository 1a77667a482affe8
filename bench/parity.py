"""`python -m fused_kernels`, with what it prints saved as a result."""

import subprocess
import sys

from bench import harness

if __name__ == "__main__":
    out = harness.parser(__doc__).parse_args().out
    done = subprocess.run([sys.executable, "-m", "fused_kernels"], stdout=subprocess.PIPE, text=True)
    harness.record("parity", ({"result": line} for line in done.stdout.splitlines()), out)
    raise SystemExit(done.returncode and f"the self-check ended with status {done.returncode}")
