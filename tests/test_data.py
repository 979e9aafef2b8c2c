"""Data as people hold and save them."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sympy import Rational

import derive
from derive.cli import main

MEAN = {"m": Rational(5, 2)}


def fit(data, column=None):
    return derive.mle("Normal(m, 1)", data=data, column=column)


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "waits.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,minutes\n1,1.5\n2,2.25\n3,3.75\n", "utf-8"),
        ("id;Minutes\r\n1;1,5\r\n2;2,25\r\n3;3,75\r\n", "utf-8-sig"),
        ("café\t MINUTES \nZoë\t1.5\nBo\t2.25\nÅsa\t3.75", "utf-16"),
        ('Waits, 2026\n\ncafé,minutes\n"Ana, B",1.5\n,\n\nZoë,2.25\nBo,3.75\n\n', "cp1252"),
        ('id,minutes\n1,"1,5"\n2,"2,25"\n3,"3,75"\n', "utf-8"),
        ("minutes\n1,5\n2,25\n3,75\n", "utf-8"),
        ("```csv\nminutes\n1.5\n2.25\n3.75\n```\n", "utf-8"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text, encoding):
    derivation = fit(saved(tmp_path, text, encoding), "minutes")
    assert derivation.result == MEAN
    assert "missing" not in str(derivation)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Waits"], [], ["id", "Minutes"], [1, 1.5], [2, "2.25"], [], [3, 3.75]):
        sheet.append(row)
    book.save(tmp_path / "waits.xlsx")
    assert fit(tmp_path / "waits.xlsx", "minutes").result == MEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,minutes\n1,1.5\n2,about 2\n", "row 3 of 'minutes' holds 'about 2'"),
        ("id;minutes\n1;1,234\n2;2,500\n", "may be a decimal one or group thousands"),
        ("id;minutes\n1;1,5\n2;2.25\n", "use one of them"),
        ("id,minutes\n1,1,5\n2,2,25\n", "more cells than the header"),
        ("id,minutes\n1,1.5\nTotal,1.5\n", "no observation"),
        ("id,minute\n1,1.5\n", "did you mean 'minute'"),
        ("minutes,minutes\n1,2\n", "2 columns named"),
        ("id,minutes\n", "no data"),
        ("", "no data"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(derive.InputError, match=message):
        fit(saved(tmp_path, text), "minutes")


@pytest.mark.parametrize(
    ("text", "rows"), [("id,minutes\n1,1\n2,\n3,NA\n4,4\n", [3, 4]), ("minutes\n\n1\n\n4\n\n", [2, 4])]
)
def test_missing_cells_are_counted_and_listed(tmp_path, capsys, text, rows):
    command = ["mle", "Normal(m, 1)", "--data", str(saved(tmp_path, text)), "--column", "minutes"]
    assert main(command) == 0
    assert f"2 rows have a missing value and are left out: rows {rows[0]}, {rows[1]}." in capsys.readouterr().out
    assert main([*command, "--format", "json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["data"], record["result"]["m"]["value"]) == ({"count": 2, "missing_rows": rows}, 2.5)


@pytest.mark.parametrize(
    "data",
    [
        [1, 4],
        "1, 4",
        np.array([[1], [4]]),
        np.ma.masked_equal([1, 9, 4], 9),
        pd.Series([1, None, 4], dtype="Int64"),
        pd.DataFrame({"waits": [1.0, 4.0]}),
        {"x": (1, 4), "other": (0, 0)},
    ],
)
def test_data_in_memory(data):
    assert fit(data).result == MEAN


@pytest.mark.parametrize("data", [[], [None], {1, 4}, np.ones((2, 2)), [1, "four"], [1, np.inf], "absent.csv"])
def test_bad_data_in_memory(data):
    with pytest.raises(derive.InputError):
        fit(data)
