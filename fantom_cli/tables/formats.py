"""Markdown, LaTeX and CSV. A path or a run's reason stays text in each."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fantom_cli.tables.cells import FilledTable, partition
from fantom_cli.tables.document import Document, Grid, has_partition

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
    "-": "-{}",  # two would join into a dash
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


def markdown_text(text: str) -> str:
    return MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))


def latex_text(text: str) -> str:
    """A letter outside ASCII becomes its code point, as pdflatex stops at most of them."""
    return "".join(
        LATEX_SIGNS.get(sign, sign if " " <= sign <= "~" else f"(U+{ord(sign):04X})")
        for sign in " ".join(text.split())
    )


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
    lines = [list(map(markdown_text, line)) for line in (grid.header, *grid.lines)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:]))


def latex(document: Document, header: str) -> str:
    """`header` stands on every page, so that no page is read without its scale."""
    blocks = [
        PREAMBLE,
        rf"\pagestyle{{myheadings}}\markright{{{latex_text(header)}}}",
        rf"\section*{{{latex_text(document.title)}}}",
        *map(latex_text, document.notes),
    ]
    for section in document.sections:
        blocks.append(rf"\subsection*{{{latex_text(section.heading)}}}")
        blocks += map(_latex_grid, section.grids)
        blocks += map(latex_text, section.notes)
        if section.picture:
            size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
            blocks.append(rf"\includegraphics[{size}]{{{section.picture}.pdf}}")
    return "\n\n".join([*blocks, "\\end{document}\n"])


def _latex_grid(grid: Grid) -> str:
    header, *lines = (
        " & ".join(map(latex_text, line)) + r" \\" for line in (grid.header, *grid.lines)
    )
    columns = "l" * grid.n_labels + "r" * (len(grid.header) - grid.n_labels)
    heading = rf"\multicolumn{{{len(columns)}}}{{l}}{{\textbf{{{latex_text(grid.heading)}}}}} \\"
    opening = [rf"\fitted{{\begin{{tabular}}{{{columns}}}", *[heading] * bool(grid.heading)]
    body = [r"\toprule", header, r"\midrule", *lines, r"\bottomrule"]
    return "\n".join([*opening, *body, r"\end{tabular}}"])


def frame(tables: Sequence[FilledTable], scale: str) -> pd.DataFrame:
    """One line a cell, in the units of the printed tables."""
    return pd.DataFrame({"scale": scale} | line for filled in tables for line in _lines(filled))


def _lines(filled: FilledTable) -> Iterator[dict[str, Any]]:
    layout = filled.table.layout
    for row in filled.rows:
        for metric in (metric for panel in layout.panels for metric in panel.metrics):
            cell, printed = row.cell(metric), row.published.get(metric.key, "")
            mean, _, deviation = printed.strip("-").partition("±")
            low, high = cell.interval or (None, None)
            yield {
                "table": filled.table.name,
                "dataset": row.row.runs[0].job["dataset"],
                "case": " ".join(map("=".join, zip(layout.axes, row.row.case, strict=True))),
                "method": row.row.method,
                "partition": partition(row.row) if has_partition(filled) else "",
                "metric": metric.key,
                "unit": "%" if metric.factor == 100 else "",
                "mean": cell.mean,
                "deviation": cell.deviation,
                "low": low,
                "high": high,
                "runs": cell.runs if cell.mean is not None else len(row.finished),
                "planned_runs": len(row.outcomes),
                "status": cell.state or ", ".join(row.gaps) or "finished",
                "paper_mean": float(mean) if mean else None,
                "paper_deviation": float(deviation) if deviation else None,
                "paper_note": "not reported" * (printed == "-") or "bars only" * layout.figure,
                "settings": row.row.settings,
                "outdated_runs": row.n_outdated,
            }
