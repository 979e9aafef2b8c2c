"""The page as one document, with the verbs' forms inside it."""

from __future__ import annotations

import json
from html import escape
from importlib.resources import files
from string import Template

from derive.core.limits import DOCUMENT_BYTES, NOTEBOOK_BYTES
from derive.documents.files import SUFFIXES
from derive.render.html import document
from derive.web.forms import forms


def page() -> str:
    def asset(name: str) -> str:
        return (files("derive.web") / "assets" / name).read_text(encoding="utf-8")

    body = Template(asset("page.html")).substitute(
        forms=escape(json.dumps(forms())),
        suffixes=",".join([*SUFFIXES, ".sty"]),
        document_bytes=DOCUMENT_BYTES,
        notebook_bytes=NOTEBOOK_BYTES,
    )
    return document("derive", body, asset("page.css"), "".join(map(asset, ("opening.js", "editor.js", "page.js"))))
