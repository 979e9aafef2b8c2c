"""Whether the declared moments can all hold."""

from __future__ import annotations

from sympy import Matrix

from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Covariance
from derive.core.joint import JointGaussian
from derive.core.logic import equation
from derive.core.model import AVERAGES
from derive.core.nodes import (
    Probability,
    Variance,
)
from derive.notation.printing import text
from derive.topics.several.admitting import principal_minors
from derive.topics.several.averages import derive
from derive.topics.several.setting import Setting
from derive.topics.several.terms import parts_of

_MOST_CHECKED_VARIABLES = 5


def refuse_contradictions(setting: Setting) -> None:
    """Declared moments must agree with the laws and the independences, and form a covariance matrix."""
    stated = {node: value for node, value in setting.known.items() if not isinstance(node, Probability)}
    for node, value in stated.items():
        if isinstance(setting.joint_of(setting.leaves(*node.args)), JointGaussian):
            continue
        draft = setting.draft()
        draft.known = {other: own for other, own in setting.known.items() if other != node}
        try:
            gap = derive(draft, node) - value
        except (CannotDerive, InputError):
            continue
        if gap.is_number and gap != 0:
            raise InputError(
                f"the declarations cannot all hold: {text(node)} would be both {text(value)} and {text(gap + value)}"
            )
        if gap != 0 and not gap.has(*AVERAGES) and any(map(setting.law_of, setting.leaves(*node.args))):
            raise CannotDerive(f"{text(equation(node, value))} restricts the parameters of a law; declare their values")
    variables = sorted(setting.leaves(*(part for node in stated for part in parts_of(node)[0])), key=str)
    if len(variables) > _MOST_CHECKED_VARIABLES or not any(value.is_number for value in stated.values()):
        return
    draft = setting.draft()
    try:
        matrix = Matrix(
            [[derive(draft, Variance(a) if a == b else Covariance(a, b)) for b in variables] for a in variables]
        )
    except CannotDerive:
        return
    if any(minor.is_number and minor < 0 for minor in principal_minors(matrix)):
        raise InputError(
            "the declared variances and covariances are impossible: their matrix is not positive semidefinite"
        )
