"""How a run of text looks in an office file, as far as that decides whether it is seen and what it says."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

K = TypeVar("K")
S = TypeVar("S")

BLACK, WHITE = "000000", "FFFFFF"
RAISED, LOWERED = 1, -1
_SMALLEST = 1  # Type of fewer points than this cannot be read.
_SYMBOL_FONTS = {"symbol", "wingdings", "wingdings 2", "wingdings 3", "webdings"}


class Look(NamedTuple):
    """The formatting of a run.

    A colour is six hex digits in capitals, or a name from the file's theme. It is None where it is automatic.
    """

    is_hidden: bool = False
    is_deleted: bool = False  # A tracked change has removed it.
    is_struck: bool = False
    is_struck_twice: bool = False
    is_tiny: bool = False
    is_bold: bool = False
    has_edge: bool = False  # An outline, a shadow or a relief shows its letters whatever their colour.
    script: int = 0  # RAISED, LOWERED, or 0 for text on the line.
    font: str = ""  # Only a font of symbols is named.
    colour: str | None = None
    fill: str | None = None
    highlight: str | None = None

    @property
    def is_plain(self) -> bool:
        """Whether it differs from plain type by nothing but a colour that shows on white."""
        return self._replace(colour=None) == PLAIN and self.colour != WHITE

    @property
    def is_removed(self) -> bool:
        return self.is_hidden or self.is_deleted or self.is_struck or self.is_struck_twice

    def is_seen(self, background: str | None = None) -> bool:
        """Whether a person reads it as part of the text. The background is None where its colour is not known."""
        if self.is_removed or self.is_tiny:
            return False
        if self.colour is None:
            # Automatic text turns white on dark shading, but stays black under a highlighter.
            return self.highlight != BLACK
        return self.has_edge or self.colour != (self.highlight or self.fill or background)


PLAIN = Look()
Changes = dict[str, Any]  # The fields of a Look that one style sets.
Run = tuple[str, Look]


def symbol_font(name: str) -> str:
    """Give a font's name in lower case if it draws other characters than its text has, or else an empty name."""
    return name.lower() if name.lower() in _SYMBOL_FONTS else ""


def patterned(pattern: object, background: str | None) -> str:
    """Name a fill that mixes two colours. No text has that colour, so such a fill hides none."""
    return f"pattern {pattern} on {background}"


def sets_apart(fills: set[str | None], others: set[str | None]) -> bool:
    """Whether the cells of a row are all shaded, and none as those of other rows are."""
    return fills.isdisjoint({None, WHITE, *others})


def lineage(name: K, styles: Mapping[K, S], parent_of: Callable[[S], K]) -> list[S]:
    """List the styles that one inherits from, the farthest first, and then the style itself. A circle is cut."""
    found: dict[K, S] = {}
    while name in styles and name not in found:
        found[name] = styles[name]
        name = parent_of(styles[name])
    return list(reversed(found.values()))


def is_tiny(points: float) -> bool:
    """Whether type is too small to read. A size of zero stands for the usual one."""
    return 0 < points < _SMALLEST


def script_of(offset: float) -> int:
    """Tell the script from how far the text stands above its line."""
    if not offset:
        return 0
    return RAISED if offset > 0 else LOWERED
