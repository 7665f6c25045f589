"""What a LaTeX paper includes: figure floats, macros, the methods, and a sample that uses them."""

import string
from collections.abc import Sequence

from gpuperf.report.findings import macros
from gpuperf.views.sentences import Finding
from gpuperf.views.style import PageStyle
from gpuperf.views.text import latex

_MOST_WAITING_FLOATS = 12  # LaTeX gives up on too long a queue of them.
_SAMPLE = r"""% Compile from the report's folder: pdflatex -output-directory paper paper/sample.tex
\documentclass[10pt,twocolumn]{article}
\usepackage[letterpaper,textwidth=@{page}in,columnsep=@{gap}in,vmargin=0.8in]{geometry}
\usepackage[T1]{fontenc}
\usepackage{mathptmx,textcomp,booktabs,graphicx}
\extrafloats{200}
\setlength{\emergencystretch}{3em}
\renewcommand{\dbltopfraction}{0.95}
\renewcommand{\topfraction}{0.95}
\input{paper/macros}
\begin{document}
\section{Methods}
\input{paper/methods}
\section{Results}
@findings

@floats
\end{document}
"""


class _Template(string.Template):
    delimiter = "@"


def figure_float(name: str, caption: str, wide: bool) -> str:
    """The graphic keeps its own size, and so its text keeps the size that it was set in."""
    kind = "figure*" if wide else "figure"
    lines = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering",
        rf"\includegraphics{{figures/{name}.pdf}}",
        rf"\caption{{{latex(caption)}}}\label{{fig:{name}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def macro_file(findings: list[Finding]) -> str:
    lines = []
    for finding, names in macros(findings):
        lines.append(f"% {latex(finding.sentence)}")
        lines += [
            rf"\newcommand{{\{name}}}{{{latex(finding.values[key])}}}"
            for key, name in names.items()
        ]
    return "\n".join(lines) + "\n"


def sample(findings: list[Finding], floats: Sequence[str], style: PageStyle) -> str:
    """A two-column paper in which every number of the text is a macro."""
    sentences = []
    for finding, names in macros(findings):
        if not finding.headline:
            continue
        calls = {key: rf"\{name}{{}}" for key, name in names.items()}
        calls["context"] = f" ({latex(finding.context)})" if finding.context else ""
        sentences.append(
            "".join(
                # latex() trims, and the spaces around a macro matter.
                latex(f"x{literal}x")[1:-1] + (calls[key] if key else "")
                for literal, key, _, _ in string.Formatter().parse(finding.template)
            )
        )
    return _Template(_SAMPLE).substitute(
        page=f"{style.page_in:g}",
        gap=f"{style.page_in - 2 * style.column_in:.2f}",
        findings="\n\n".join(sentences),
        floats="\n".join(
            rf"\input{{{name}}}" + ("" if count % _MOST_WAITING_FLOATS else r"\clearpage")
            for count, name in enumerate(floats, 1)
        ),
    )
