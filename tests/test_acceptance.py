"""The acceptance cases: right as a formula, right when compiled, verified, and found by the rules alone."""

import ast
import inspect
from pathlib import Path

import pytest
import sympy
from support import assert_close, assert_reads_back, assert_verifies, at, cases

import derive

CASES = [case for case in cases("*") if case["ask"] != "check"]


@pytest.fixture(autouse=True)
def without_sympy_solvers(monkeypatch):
    def forbidden(*_, **__):
        pytest.fail("a general SymPy solver was called")

    for owner in (sympy.Integral, sympy.Sum):
        monkeypatch.setattr(owner, "doit", forbidden)
    monkeypatch.setattr(sympy.Basic, "simplify", forbidden)


def test_the_source_imports_no_general_solver():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in Path(derive.__file__).parent.rglob("*.py"))
    imports = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    names = {alias.name for node in imports if node.module.startswith("sympy") for alias in node.names}
    assert "Symbol" in names
    assert not names & {"integrate", "summation", "simplify", "solve", "parse_expr"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    def answer():
        return getattr(derive, case["ask"])(*case["args"], **case["options"])

    wanted = case["value"]
    if wanted == "refused":
        with pytest.raises(derive.InputError):
            answer()
        return
    derivation = answer()
    assert_verifies(derivation)
    assert_reads_back(derivation)
    if wanted in ("infinite", "undefined"):
        assert derivation.result is (sympy.oo if wanted == "infinite" else sympy.nan)
        return
    if isinstance(wanted, str | bool):
        assert derivation.result == wanted
        return
    if isinstance(derivation.result, dict) or derivation.solution.sample or derivation.solution.calculation:
        taken = {name.removesuffix("_") for name in inspect.signature(derivation.numpy()).parameters}
        got = at(derivation, **{name: value for name, value in case["at"].items() if name in taken})
        for part, own in zip(got, wanted, strict=True) if isinstance(got, list) else [(got, wanted)]:
            assert_close(part, own, rtol=1e-6)
        return
    assert not derivation.result.has(sympy.Integral, sympy.Sum)
    point = {sympy.Symbol(name): sympy.nsimplify(value) for name, value in case["at"].items()}
    assert_close(at(derivation, **case["at"]), wanted, rtol=1e-6)
    if case["id"] != "certain-coin":  # 0 · log 0 has a value only as a limit
        assert_close(float(derivation.result.subs(point)), wanted, rtol=1e-6)
