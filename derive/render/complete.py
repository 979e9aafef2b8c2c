"""A fragment as a complete LaTeX document, and that as a PDF by the user's own TeX."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from derive.core.errors import InputError
from derive.render.escaping import latex_words

_ENGINES = ("pdflatex", "lualatex", "xelatex")
_SECONDS = 120
_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath,amssymb}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\emergencystretch}{3em}
\begin{document}"""
_INSTALL = (
    "install TeX Live (apt install texlive-latex-base), MacTeX (brew install --cask basictex) or MiKTeX, "
    "or write a .tex file and compile it elsewhere"
)


def latex_document(title: str, fragment: str) -> str:
    return f"{_PREAMBLE}\n\\section*{{{latex_words(title)}}}\n{fragment}\n\\end{{document}}\n"


def pdf_of(document: str) -> bytes:
    """Compiled in a folder of its own, so that no log is left behind and no file of the user's is taken in."""
    engine = next(filter(None, map(shutil.which, _ENGINES)), None)
    if engine is None:
        raise InputError(f"a PDF needs {' or '.join(_ENGINES)} on the PATH; {_INSTALL}")
    command = [
        str(Path(engine).absolute()),
        "-no-shell-escape",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "answer.tex",
    ]
    with TemporaryDirectory() as folder:
        Path(folder, "answer.tex").write_text(document, encoding="utf-8")
        try:
            run = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"{engine} could not be run to its end: {error}") from None
        if run.returncode or not Path(folder, "answer.pdf").is_file():
            log = (run.stdout + run.stderr).decode(errors="replace").strip()
            reason = re.search(r"^! .*|.*\Z", log, re.MULTILINE)
            raise InputError(f"{engine} failed, and it needs amsmath and amssymb: {reason[0] if reason else log}")
        return Path(folder, "answer.pdf").read_bytes()
