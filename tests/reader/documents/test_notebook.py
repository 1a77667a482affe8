"""A notebook's formulas, as Jupyter draws them. The text is model-labelled."""

import json

import pytest

from tests.reader.documents.files import text, texts


def read(tmp_path, cell):
    return texts(text(tmp_path / "a.ipynb", json.dumps({"cells": [cell]})))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"Let $\eta_i = \rho\eta_{i-1}$ and $ x_1 * y_1 $ hold.", "Let η_i=ρη_(i−1) and x_1*y_1 hold."),
        ("$$\n\\frac{a+1}{2} 5 < 10^{-6}\n$$", "(a+1)/2 5<10⁻⁶"),
        (r"\begin{align}a &= \sin x \label{one} \\ b &= \mathbf{v}^T\end{align}", "a=sin x; b=v^T"),
        (r"\\(\hat y \text{ if } \begin{bmatrix}1&2\\3&4\end{bmatrix}\\)", "ŷ if [1, 2; 3, 4]"),
        ("$N(0,5) = 1,000 + 2{,}5$", "N(0, 5)=1,000+2,5"),
        ("<div>$x_1<y$</div>", "x_1<y"),
        (r"It costs $5 or $6, not 7$ or 8$, nor \$9\$.", "It costs $5 or $6, not 7$ or 8$, nor $9$."),
        ("Type `$a^2$`.\n\n    $b^2$\n\n```\n$c^2$\n```", "Type $a^2$.\n$b^2$\n$c^2$"),
        (r"$x^$ and $\def\a{b}\a$", r"x^ and \def\a{b}\a"),
    ],
)
def test_a_formula_is_one_line_of_signs_and_amounts_and_code_are_none(tmp_path, source, expected):
    assert read(tmp_path, {"cell_type": "markdown", "source": source}) == [expected]


def test_so_is_a_formula_that_a_cell_has_put_out(tmp_path):
    output = {"data": {"text/latex": r"$\displaystyle \sqrt{\pi}$", "text/plain": "sqrt(pi)"}}
    assert read(tmp_path, {"cell_type": "code", "source": "$x^2$", "outputs": [output]}) == ["$x^2$\n√π"]
