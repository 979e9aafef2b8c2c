"""The style, scripts and fonts that travel inside an HTML file, so that it needs nothing else."""

from __future__ import annotations

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

_ASSETS = files("derive.render") / "assets"
_KATEX = files("derive.render") / "vendor" / "katex"


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _embedded(face: re.Match[str]) -> str:
    font = _KATEX / "fonts" / face["file"]
    return (
        f"{face['head']}url(data:font/woff2;base64,{b64encode(font.read_bytes()).decode()})}}" if font.is_file() else ""
    )


@cache
def katex_style() -> str:
    style = (_KATEX / "katex.min.css").read_text(encoding="utf-8")
    return re.sub(r"(?P<head>@font-face\{[^}]*src:)url\(fonts/(?P<file>[^)]*)\)[^}]*\}", _embedded, style)


@cache
def katex_script() -> str:
    return (_KATEX / "katex.min.js").read_text(encoding="utf-8")


def policy(scripts: list[str]) -> str:
    """A content security policy: only these scripts run, and nothing is loaded from elsewhere."""
    hashes = " ".join(f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'" for script in scripts)
    return (
        "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; font-src data:; "
        f"img-src data:; connect-src 'self'; script-src {hashes}"
    )
