"""Grids of plain text as Markdown and LaTeX. A path or a run's reason stays text in each."""

import re
from dataclasses import dataclass, replace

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


class Bold(str):
    """A cell to emphasise."""


@dataclass(frozen=True)
class Grid:
    heading: str
    header: tuple[str, ...]
    lines: tuple[tuple[str, ...], ...]
    n_labels: int  # the leading columns, which name the row


@dataclass(frozen=True)
class Section:
    heading: str
    notes: tuple[str, ...]
    grids: tuple[Grid, ...]
    picture: str | None  # a file's name without its suffix


@dataclass(frozen=True)
class Document:
    title: str
    notes: tuple[str, ...]
    sections: tuple[Section, ...]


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


def markdown(document: Document) -> str:
    blocks = [f"# {document.title}", *map(markdown_text, document.notes)]
    for section in document.sections:
        blocks.append(f"## {markdown_text(section.heading)}")
        for grid in section.grids:
            blocks += [f"### {grid.heading}"] * bool(grid.heading) + [_markdown_grid(grid)]
        blocks += map(markdown_text, section.notes)
        if section.picture:
            blocks.append(f"![{markdown_text(section.heading)}]({section.picture}.png)")
    return "\n\n".join(blocks) + "\n"


def _markdown_grid(grid: Grid) -> str:
    rule = ["---"] * grid.n_labels + ["---:"] * (len(grid.header) - grid.n_labels)
    lines = [list(map(_markdown_cell, line)) for line in (grid.header, *grid.lines)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:]))


def _markdown_cell(text: str) -> str:
    return f"**{markdown_text(text)}**" if isinstance(text, Bold) else markdown_text(text)


def latex(document: Document, header: str = "") -> str:
    """`header` stands on every page, so that no page is read without its scale."""
    blocks = [
        PREAMBLE,
        rf"\pagestyle{{myheadings}}\markright{{{latex_text(header)}}}",
        rf"\section*{{{latex_text(document.title)}}}",
        *map(latex_text, document.notes),
    ]
    for section in document.sections:
        blocks.append(rf"\subsection*{{{latex_text(section.heading)}}}")
        blocks += (_latex_grid(part) for grid in section.grids for part in _pages(grid))
        blocks += map(latex_text, section.notes)
        if section.picture:
            size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
            blocks.append(rf"\includegraphics[{size}]{{{section.picture}.pdf}}")
    return "\n\n".join([*blocks, "\\end{document}\n"])


def _pages(grid: Grid) -> list[Grid]:
    """A tabular cannot break, and would run off the foot of the page."""
    starts = range(0, len(grid.lines), LINES_A_PAGE)
    return [replace(grid, lines=grid.lines[start : start + LINES_A_PAGE]) for start in starts]


def _latex_cell(text: str) -> str:
    return rf"\textbf{{{latex_text(text)}}}" if isinstance(text, Bold) else latex_text(text)


def _latex_grid(grid: Grid) -> str:
    header, *lines = (
        " & ".join(map(_latex_cell, line)) + r" \\" for line in (grid.header, *grid.lines)
    )
    columns = "l" * grid.n_labels + "r" * (len(grid.header) - grid.n_labels)
    heading = rf"\multicolumn{{{len(columns)}}}{{l}}{{\textbf{{{latex_text(grid.heading)}}}}} \\"
    opening = [rf"\fitted{{\begin{{tabular}}{{{columns}}}", *[heading] * bool(grid.heading)]
    body = [r"\toprule", header, r"\midrule", *lines, r"\bottomrule"]
    return "\n".join([*opening, *body, r"\end{tabular}}"])
