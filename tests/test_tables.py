"""Joint tables from data, and large ones."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from support import assert_close, assert_verifies

import derive

COUNTS = {(0, 0): 1, (0, 1): 3, (1, 0): 2, (1, 1): 4}
PAIRS = [cell for cell, count in COUNTS.items() for _ in range(count)]
FILES = [
    "x,y\n" + "".join(f"{x},{y}\n" for x, y in PAIRS),
    "X;Y;Count\r\n0;0;1\r\n0;1;3\r\n\r\n1;0;2\r\n1;1;4\r\n",
    "Survey of 2024\n\nX\\Y\t0\t1\n0\t1\t3\n1\t2\t4\n",
    "Y/X,0,1,Total\n0,1,2,3\n1,3,4,7\nTotal,4,6,10\n",
    "first,second,freq\n0,0,0.5\n0,1,1.5\n1,0,1\n1,1,2\n",
]


def saved(folder, text):
    (path := folder / "table.csv").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("text", FILES)
def test_files(tmp_path, text):
    assert derive.probability("X = 1 | Y = 0", data=saved(tmp_path, text)).result == Fraction(2, 3)


@pytest.mark.parametrize(
    "data",
    [
        PAIRS,
        np.array(PAIRS),
        pd.DataFrame(PAIRS, columns=["x", "y"]),
        dict(zip("XY", zip(*PAIRS, strict=True), strict=True)),
    ],
)
def test_data_in_memory(data):
    derivation = derive.covariance("X", "Y", data=data)
    assert derivation.result == Fraction(-1, 50)
    assert_verifies(derivation)


def test_columns_and_labels_go_by_their_names_and_missing_rows_are_reported(tmp_path):
    path = saved(tmp_path, "Weather,road state\nrain,slow\nRain,clear\nsun,clear\nsun,slow\nsun,slow\n,slow\n")
    derivation = derive.probability("weather = rain | road state = slow", data=path)
    assert derivation.result == Fraction(1, 3)
    assert "left out: row 7" in " ".join(str(derivation).split())
    assert derive.independent("A", "B", data=path, column={"A": "weather", "B": "road state"}).result is False


@pytest.mark.parametrize(("column", "wanted"), [("count=count", 25), ("count=1", 20)])
def test_a_count_among_measurements_is_used_only_when_asked(column, wanted):
    assert derive.mean("temp", data={"day": [1, 2], "temp": [10, 30], "count": [1, 3]}, column=column).result == wanted


@pytest.mark.parametrize(("labels", "value"), [(["A+", "A-", "A-"], "'A+'"), (["дождь", "снег", "Снег"], "дождь")])
def test_labels_that_are_not_plain_words(labels, value):
    derivation = derive.probability(f"X = {value}", data={"x": labels})
    assert derivation.result == Fraction(1, 3)
    assert derivation.latex().isascii()


def test_the_empirical_mean_and_covariance():
    data = [(0, 1), (2, 3), (4.5, 4), (6.5, 6)]
    assert_close(derive.mean("(X, Y)", data=data).numpy()(), np.mean(data, axis=0))
    assert_close(derive.covariance("(X, Y)", data=data).numpy()(), np.cov(np.transpose(data), bias=True))


@pytest.mark.parametrize(
    ("subject", "text", "message"),
    [
        ("X Y", "x,y,count\n0,0,1\n1,1,-1\n", "row 3 has a negative count"),
        ("X Y", "x,y\n0,1\n1,high\n", "row 3 of 'Y'"),
        ("X Y", "X\\Y,0,1,Total\n0,1,2,4\n1,3,4,7\n", "row 2 adds up to 3"),
        ("X Y", ",a,b\nc,1,2\nd,3,4\n", "name both variables"),
        ("X Y", "1,2\n3,4\n", "no header"),
        ("X Y", "a,b,c\n1,2,3\n", "no column 'X'"),
        ("X Y", "x,b,c\n1,2,3\n", "no column 'Y'"),
        ("X", "day,x,count\n1,20,985\n2,22,801\n", "count=1 if each row"),
        ("X Y", "", "empty"),
        ("X", "x\nrain\nsun\n", "label"),
        ("X", "X\\Y;0;1\n0;1.000;3\n1;2;4\n", "group thousands"),
        ("heigth", "height,weight\n1,2\n", "did you mean 'height'"),
    ],
)
def test_bad_data(tmp_path, subject, text, message):
    with pytest.raises(derive.InputError, match=message):
        derive.mean(subject, data=saved(tmp_path, text))


@pytest.fixture(scope="module")
def large():
    generator = random.Random(0)
    counts = np.array([[generator.randint(0, 99) for _ in range(30)] for _ in range(30)])
    cells = (f"({x}, {y}): {counts[x, y]}/{counts.sum()}" for x, y in itertools.product(range(30), repeat=2))
    return f"(X, Y) ~ {{{', '.join(cells)}}}", counts / counts.sum()


def entropy(masses):
    return -(masses[masses > 0] * np.log(masses[masses > 0])).sum()


X, Y = np.indices((30, 30))


@pytest.mark.parametrize(
    ("verb", "subjects", "wanted"),
    [
        ("covariance", ["X", "Y"], lambda p: (p * X * Y).sum() - (p * X).sum() * (p * Y).sum()),
        ("probability", ["X < Y | X > 9"], lambda p: p[(X < Y) & (X > 9)].sum() / p[X > 9].sum()),
        ("mean", ["max(X, 3) | Y = 2"], lambda p: (p * np.maximum(X, 3))[:, 2].sum() / p[:, 2].sum()),
        ("mutual_information", ["X", "Y"], lambda p: entropy(p.sum(0)) + entropy(p.sum(1)) - entropy(p)),
    ],
)
def test_a_large_table_is_exact_and_brief(large, verb, subjects, wanted):
    derivation = getattr(derive, verb)(*subjects, given=large[0])
    assert_close(float(derivation.result), wanted(large[1]))
    assert len(str(derivation)) < 2000
    assert_verifies(derivation)


def test_a_large_table_must_add_up_to_one(large):
    with pytest.raises(derive.InputError, match="add up to"):
        derive.mean("X", given=large[0].replace("{", "{(99, 99): 1/2, "))
