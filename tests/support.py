"""Shorthands that several test files share."""

import json
import keyword
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import derive
from derive.notation.declarations import read_scope
from derive.notation.expressions import Reader
from derive.notation.syntax import parse
from derive.render.bundle import katex_script

# In seconds, so that no verdict depends on how busy the machine is.
PATIENCE = 60


def cases(pattern):
    paths = sorted((Path(__file__).parent / "cases").glob(f"{pattern}.jsonl"))
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def read(formula, *given):
    tree = parse(formula)
    return Reader(read_scope(map(parse, given), [tree])).expression(tree)


def read_condition(formula):
    tree = parse(formula)
    return Reader(read_scope([], [tree])).condition(tree)


def facts_of(*given):
    return read_scope(map(parse, given), []).facts


def at(derivation, **point):
    """The compiled result; a dict of them comes as a list."""
    value = derivation.numpy()(**{name + "_" * keyword.iskeyword(name): value for name, value in point.items()})
    return list(value.values()) if isinstance(value, dict) else value


def assert_close(got, wanted, rtol=1e-8, atol=1e-12):
    np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol)


def assert_verifies(derivation):
    report = derivation.verify(deadline=PATIENCE)
    assert report.ok, report


def assert_reads_back(derivation):
    report = derive.check(derivation.latex())
    assert report.ok, report


def katex_errors(markdown):
    """What the bundled KaTeX says against the formulas of a page, in either way of marking them."""
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    marked = r"(?s)<!--.*?-->|```math\n(.*?)```|```.*?```|\$\$(.*?)\$\$|\$`?(.*?)`?\$"
    formulas = list(filter(None, map("".join, re.findall(marked, markdown))))
    assert formulas
    script = f"""const module = {{}}, exports = {{}};
    {katex_script()};
    for (const formula of {json.dumps(formulas)})
        try {{ module.exports.renderToString(formula, {{displayMode: true, strict: "error"}}) }}
        catch (error) {{ console.log(JSON.stringify(error.message)) }}"""
    run = subprocess.run(["node"], input=f"{{{script}}}", capture_output=True, encoding="utf-8", check=True)
    return run.stdout.splitlines()


def verdicts(text, *given):
    """The first letter of each row's verdict."""
    return "".join(row.verdict[0] for row in derive.check(text, given=given).rows)
