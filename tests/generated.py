"""A generated question, with a judge of its answer that owes nothing to derive."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import derive
from derive.core.nodes import Integral, Least, LeastInteger, Sum


class Case(NamedTuple):
    verb: str
    subject: str
    options: dict
    # A value for each symbol that the compiled answer may take.
    point: dict
    agrees: Callable

    def outcome(self):
        """derived, numeric (a total or a search is left standing), refused or wrong; and the detail."""
        try:
            derivation = getattr(derive, self.verb)(self.subject, **self.options)
            function = derivation.numpy()
        except (derive.InputError, derive.CannotDerive) as error:
            return "refused", f"{type(error).__name__}: {str(error).splitlines()[0]}"
        taken = inspect.signature(function).parameters
        got = function(**{name: value for name, value in self.point.items() if name in taken})
        if derivation.conditions and np.isnan(got).all():
            return "refused", f"the answer needs {derivation.conditions}"
        if not self.agrees(got):
            return "wrong", f"gave {got}"
        solution = derivation.solution
        is_open = solution.search or solution.result.has(Integral, Sum, Least, LeastInteger)
        return "numeric" if is_open and not solution.calculation else "derived", ""
