import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules import tables
from datamodules.errors import DataError
from datamodules.tables import numbers, read_table, write_table

CLEAN = "sample,score,group\n001,0.25,NA\n002,-1.5,null\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


def read(path, text, required=("sample", "score")):
    path.write_bytes(text.encode())
    return read_table(path, required)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, [2, 3]),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3]),
        (CLEAN.replace("\n", "\r"), [2, 3]),
        (CLEAN.replace(",", ";").replace(".", ","), [2, 3]),
        (CLEAN.replace(",", "\t"), [2, 3]),
        (CLEAN.replace(",", " | "), [2, 3]),
        (CLEAN.replace("\n", ",\n"), [2, 3]),
        (CLEAN.replace("NA\n", "NA,\n\n  \n,,\n"), [2, 6]),
        ('Scores, "final; v2\n\n' + CLEAN, [4, 5]),
        ('Sample , "SCORE",Group\n"001", "0.25","NA"\n002,"\N{MINUS SIGN}15e-1",null', [2, 3]),
        ('sample,score,group,note\n001,+.25,NA,"two\nlines"\n002,-1.5,null\n', [2, 4]),
    ],
)
def test_saved_forms_read_alike(path, text, lines):
    table = read(path, text)
    assert list(table.index) == lines
    assert list(table["sample"]) == ["001", "002"]
    assert list(table["group"]) == ["NA", "null"]
    assert list(numbers(table["score"], path)) == [0.25, -1.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("sample,score\n\n", "no rows"),
        ("Title\nsample,value\n1,2\n", "no column named score.*'sample, value'"),
        ("sample,score,Score\n1,2,3\n", "two columns named 'score'"),
        ("Title\nsample,score\na,1\nb,0,5\n", "line 4, has more cells"),
        ("Title\nsample,score\na,1\nb,0,5,6\n", "line 4, has more cells"),
        ('sample,score\n"a,1\nb,2\n', "never closed"),
        ("sample,score\na,1\nb,NaN\n\nc,\n", r"line 3 \('NaN'\), line 5 \(''\)"),
        ("sample,score\na,1e999\n", "too large on line 2"),
        ("sample;score\na;1,234\nb;7\n", "decimals or thousands on line 2"),
        ("sample;score\na;0.5\nb;0,7\n", "decimals or thousands on line 3"),
    ],
)
def test_unusable_files_name_the_cause(path, text, message):
    with pytest.raises(DataError, match=message):
        numbers(read(path, text)["score"], path)


def test_other_encodings_and_huge_files_are_refused(path, monkeypatch):
    path.write_text(CLEAN, encoding="utf-16")
    with pytest.raises(DataError, match="UTF-8"):
        read_table(path, ["score"])
    monkeypatch.setattr(tables, "MAX_LIST_BYTES", 10)
    with pytest.raises(DataError, match="at most"):
        read(path, CLEAN)


def test_formulas_are_written_as_text(path):
    write_table(path, pd.DataFrame({"=name": ["=1+1", "@x", "-2+3", "-2", None], "score": -np.ones(5)}))
    first_cells = [line.split(",")[0] for line in path.read_text().splitlines()]
    assert first_cells == ["'=name", "'=1+1", "'@x", "'-2+3", "-2", ""]
    assert "'-1" not in path.read_text()


@given(
    st.lists(
        st.tuples(
            st.text("ab1é=+-@'\",;\n ", max_size=6).map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_what_is_written_is_read_back_exactly(path, rows):
    write_table(path, pd.DataFrame(rows, columns=["sample", "score"]))
    table = read_table(path, ["sample", "score"])
    assert list(zip(table["sample"], numbers(table["score"], path), strict=True)) == rows
