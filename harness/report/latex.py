"""Tables and text for LaTeX, in which names stay text."""

import re

from cuescope.harness.report.table import Cell, Table
from cuescope.harness.statistics.display import MINUS, NOTHING, TIMES

_ROWS_ON_A_PAGE = 45
_SPELLINGS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "`": "{`}", "\N{NO-BREAK SPACE}": "~"}
    | {
        MINUS: "$-$",
        TIMES: r"$\times$",
        NOTHING: r"\textendash{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "°": r"$^\circ$",
    }
)


def escaped(text: str) -> str:
    spelled = re.sub(r"[\x00-\x1f\x7f]", " ", text).translate(_SPELLINGS)
    return re.sub(r"(['-])(?=\1)", r"\1{}", spelled)  # doubled, they would join into a quotation mark or a dash


def as_latex(table: Table, footer: str) -> str:
    """A float that shrinks to the line's width, or a table over several pages if it is long."""
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    caption = rf"\caption{{{escaped(f'{table.caption} {footer}.')}}}"
    head = [r"\toprule", _row([Cell(title) for title in table.header]), r"\midrule"]
    body = [*map(_row, table.rows), r"\bottomrule"]
    if len(table.rows) > _ROWS_ON_A_PAGE:
        opening = [r"% Needs \usepackage{booktabs,longtable}.", rf"\begin{{longtable}}{{{columns}}}", rf"{caption} \\"]
        return "\n".join([*opening, *head, r"\endhead", *body, r"\end{longtable}", ""])
    shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    opening = [r"% Needs \usepackage{booktabs,graphicx}.", r"\begin{table}", r"\centering", caption, shrink]
    return "\n".join(
        [*opening, rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}}", r"\end{table}", ""]
    )


def _row(cells: list[Cell]) -> str:
    row = " & ".join(map(_cell, cells)) + r" \\"
    # The line break before it would take a leading bracket or star for its own argument.
    return f"{{}}{row}" if row.lstrip().startswith(("[", "*")) else row


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{escaped(cell.text)}}}" if cell.strong else escaped(cell.text)
    notes = " ".join(filter(None, [cell.note, cell.warning]))
    return rf"{text} {{\scriptsize {escaped(notes)}}}" if notes else text
