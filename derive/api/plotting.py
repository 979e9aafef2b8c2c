"""A derivation's picture, as a Matplotlib figure or a file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derive.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from derive.api.derivation import Derivation

_KINDS = ("png", "svg", "pdf")


def plot(derivation: Derivation, path: str | os.PathLike[str] | None = None, *, seed: int = 0, **values: Any) -> Figure:
    """The derivation's picture, also saved if a path is given. Each keyword gives a symbol its value."""
    return _plot(derivation, path, seed, values)


def write_plot(derivation: Derivation, file: str | None = None, settings: Sequence[str] = (), seed: int = 0) -> Path:
    """For the command: save the picture, and say where. Each setting is like `alpha=2`.

    With no file, it takes the first of mean.png, mean-2.png and so on that is free.
    """
    if unreadable := [setting for setting in settings if "=" not in setting]:
        raise InputError(f"a value for the picture is written as alpha=2, and not as {unreadable[0]}")
    names = (Path(f"{derivation.verb}{f'-{number}' * (number > 1)}.png") for number in count(1))
    path = Path(file) if file else next(name for name in names if not os.path.lexists(name))
    pairs = (setting.partition("=") for setting in settings)
    _plot(derivation, path, seed, {name.strip(): value for name, _, value in pairs})
    return path


def _plot(derivation: Derivation, path: str | os.PathLike[str] | None, seed: int, values: dict[str, Any]) -> Figure:
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"a picture is saved to a path, and not to {type(path).__name__}")
    kind = "" if path is None else Path(path).suffix[1:].lower()
    if path is not None and kind not in _KINDS:
        raise InputError(f"a picture is saved as .png, .svg or .pdf, and not as {os.fspath(path)!r}")
    if find_spec("matplotlib") is None:
        raise InputError("pictures need Matplotlib, which is the `plot` extra; install it with: pip install matplotlib")
    from derive.api.pictures.choosing import picture_of
    from derive.documents.writing import write_atomically
    from derive.render.plots.figure import figure_of

    figure = figure_of(picture_of(derivation, seed, values))
    if path is not None:
        write_atomically(Path(path), figure.encoded(kind))
    return figure
