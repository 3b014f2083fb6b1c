"""Documents of plain text as Markdown and LaTeX. A path or a run's reason stays text in each."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fantom_cli.store.record import replacing

# An underscore inside a word is no emphasis, and method names read better without a backslash.
MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&$~]|(?<![a-z0-9])_|_(?![a-z0-9])")
LATEX_SIGNS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "[": "{[}",  # after the end of a line, either would be read as its option
    "*": "{*}",
    "±": r"$\pm$",
}
PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=15mm,includehead]{geometry}
\usepackage{booktabs}
\usepackage{graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\newsavebox{\grid}
\newcommand{\fitted}[1]{\sbox{\grid}{\small#1}%
  \ifdim\wd\grid>\linewidth\resizebox{\linewidth}{!}{\usebox{\grid}}\else\usebox{\grid}\fi}
\begin{document}
\raggedright"""
LINES_A_PAGE = 30


class Section(NamedTuple):
    heading: str
    grids: Sequence["Grid"] = ()
    notes: Sequence[str] = ()
    picture: str = ""  # a file's name without its suffix


class Grid(NamedTuple):
    labels: pd.DataFrame  # the leading columns, which name the row
    values: pd.DataFrame
    heading: str = ""
    bold: pd.DataFrame | None = None  # which of the values

    def lines(self, escape: Callable[[str], str], bold_form: str) -> list[list[str]]:
        """The header, and then each row's cells."""
        values = self.values.map(escape)
        if self.bold is not None:
            values = values.mask(self.bold, values.map(bold_form.format))
        cells = pd.concat([self.labels.map(escape), values], axis=1)
        return [list(map(escape, cells)), *cells.to_numpy().tolist()]


class Document(NamedTuple):
    title: str
    notes: Sequence[str]
    sections: Sequence[Section]
    page_header: str = ""  # for LaTeX

    def write(self, path: Path) -> None:
        """As LaTeX or Markdown, by the suffix."""
        text = _latex(self) if path.suffix == ".tex" else _markdown(self)
        with replacing(path) as draft:
            draft.write_text(text, "utf-8", errors="backslashreplace")


def markdown_text(text: str) -> str:
    return MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))


def latex_text(text: str) -> str:
    """A letter outside ASCII becomes its code point, as pdflatex stops at most of them."""
    escaped = "".join(
        LATEX_SIGNS.get(sign, sign if " " <= sign <= "~" else f"(U+{ord(sign):04X})")
        for sign in " ".join(text.split())
    )
    # Two hyphens would join into a dash, and one before a number is too short for a minus.
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", escaped))


def _markdown(document: Document) -> str:
    blocks = [f"# {document.title}", *map(markdown_text, document.notes)]
    for section in document.sections:
        blocks.append(f"## {markdown_text(section.heading)}")
        for grid in section.grids:
            if grid.heading:
                blocks.append(f"### {grid.heading}")
            header, *lines = grid.lines(markdown_text, "**{}**")
            rule = ["---"] * grid.labels.shape[1] + ["---:"] * grid.values.shape[1]
            blocks.append("\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *lines)))
        blocks += map(markdown_text, section.notes)
        if section.picture:
            blocks.append(f"![{markdown_text(section.heading)}]({section.picture}.png)")
    return "\n\n".join(blocks) + "\n"


def _latex(document: Document) -> str:
    blocks = [
        PREAMBLE,
        rf"\pagestyle{{myheadings}}\markright{{{latex_text(document.page_header)}}}",
        rf"\section*{{{latex_text(document.title)}}}",
        *map(latex_text, document.notes),
    ]
    for section in document.sections:
        blocks.append(rf"\subsection*{{{latex_text(section.heading)}}}")
        blocks += (tabular for grid in section.grids for tabular in _tabulars(grid))
        blocks += map(latex_text, section.notes)
        if section.picture:
            size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
            blocks.append(rf"\includegraphics[{size}]{{{section.picture}.pdf}}")
    return "\n\n".join([*blocks, "\\end{document}\n"])


def _tabulars(grid: Grid) -> list[str]:
    """One for each page, since a tabular cannot break."""
    header, *lines = (
        " & ".join(line) + r" \\" for line in grid.lines(latex_text, r"\textbf{{{}}}")
    )
    columns = "l" * grid.labels.shape[1] + "r" * grid.values.shape[1]
    top = [rf"\fitted{{\begin{{tabular}}{{{columns}}}"]
    if heading := latex_text(grid.heading):
        top.append(rf"\multicolumn{{{len(columns)}}}{{l}}{{\textbf{{{heading}}}}} \\")
    top += [r"\toprule", header, r"\midrule"]
    return [
        "\n".join([*top, *lines[start : start + LINES_A_PAGE], r"\bottomrule", r"\end{tabular}}"])
        for start in range(0, len(lines), LINES_A_PAGE)
    ]
