"""The instruction forms that the executor knows.

A form is an opcode with all of its qualifiers. It is known only if a pattern matches the whole of it, so a qualifier
that nobody has looked up in the manual, such as a rounding mode, is never ignored.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

WARP, WARPGROUP, BLOCK = "warp", "warpgroup", "block"


class Fault(AssertionError):
    """The kernel did something that is wrong, or that the manual leaves undefined."""


class UnknownForm(NotImplementedError):
    """The kernel holds PTX whose meaning the executor does not know."""


class Form(NamedTuple):
    pattern: re.Pattern
    build: Callable
    together: str | None


_FORMS = []


def form(pattern, together=None):
    """Declare the meaning of the forms that match.

    The function takes the operands and then the pattern's groups. It returns `run(threads, on)`, where `on` is a mask
    of the threads that execute it, or None for all. `together` names the threads that must all execute it at once.
    """

    def declare(build):
        _FORMS.append(Form(re.compile(pattern), build, together))
        return build

    return declare


def meaning(instruction):
    """The instruction's `run`, and which threads must execute it together."""
    found = _matches(instruction.form)
    if len(found) != 1:
        raise UnknownForm(f"the form {instruction.form} has {len(found)} meanings here, in `{instruction.text}`")
    ((known, groups),) = found
    try:
        return known.build(instruction.operands, *groups), known.together
    except ValueError as error:  # unpacking raises it too, for another number of operands
        raise UnknownForm(f"the operands of `{instruction.text}` are not known: {error}") from None


@cache
def _matches(text):
    return [(known, match.groups()) for known in _FORMS if (match := known.pattern.fullmatch(text))]
