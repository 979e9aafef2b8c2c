"""The docs say what the product does."""

import doctest
import re
from pathlib import Path

import pytest
from support import assert_verifies, facts_of, read

import derive
from derive.distributions.catalogue import FAMILIES, find_family

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def examples_under(heading):
    """The code spans in the first table after a heading of the notation page."""
    table = page("docs/notation.md").partition(f"## {heading}\n")[2].split("|---|---|\n")[1].partition("\n\n")[0]
    cells = (row.partition(" | ")[2] for row in table.splitlines() if not row.startswith("| Other functions"))
    return [span.replace(r"\|", "|") for cell in cells for span in re.findall("`(.+?)`", cell) if span != "cases"]


@pytest.mark.parametrize("name", [name for name in PAGES if ">>>" in page(name)])
def test_python_examples(name):
    outcome = doctest.testfile(str(ROOT / name), module_relative=False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed


def test_the_notation_page():
    assert all(read(formula) is not None for formula in examples_under("Formulas"))
    assert all(facts_of(declaration) is not None for declaration in examples_under("Declarations"))
    for law in examples_under("Typed laws"):
        assert_verifies(derive.mean(law))


def test_the_families_page():
    rows = re.findall(r"^\| `(\w+)\(.*\| *(.*)\|$", page("docs/families.md"), re.MULTILINE)
    assert [name for name, _ in rows] == [family.name for family in FAMILIES]
    for name, others in rows:
        assert all(find_family(alias).name == name for alias in re.findall(r"`(\w+)`", others))
