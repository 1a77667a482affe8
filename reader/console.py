"""Questions typed at a prompt, and lines printed in whatever encoding the console has."""

import sys
from collections.abc import Iterator
from contextlib import suppress

from reader.errors import InputError
from reader.formats import limits


def typed_questions(greeting: str) -> Iterator[str]:
    """Yield each valid question typed on stdin. An invalid one is reported and skipped."""
    on_terminal = sys.stdin.isatty()
    if on_terminal:
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() editing and history)
        print(f"{greeting} Ctrl-D ends.", file=sys.stderr)
    while True:
        try:
            question = input("? " if on_terminal else "")
            if not question.strip():
                continue
            limits.check_question(question)
        except EOFError:
            return
        except (InputError, UnicodeDecodeError) as error:
            print(f"error: {error}", file=sys.stderr)
            continue
        yield question


def show(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)
