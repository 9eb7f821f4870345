import csv
import dataclasses
import io
import json

import pytest
from markdown_it import MarkdownIt

from lightning_app.reports.tables import Table

TABLE = Table(
    "Errors",
    ["Group", "HTER", "Count", "Interval"],
    [["甲", 1 / 3, 7, "12.25 ± 0.50"], ["b", None, 1200, ""]],
    ["A note."],
)


def test_the_terminal_form_aligns_figures():
    assert TABLE.terminal().splitlines() == [
        "Errors",
        "Group  HTER  Count      Interval",
        "-----  ----  -----  ------------",
        "甲     0.33      7  12.25 ± 0.50",
        "b       n/a   1200",
        "A note.",
    ]


@pytest.mark.parametrize("width", [5, 20, 25])
def test_a_narrow_terminal_gets_more_blocks_and_whole_numbers(width):
    text = TABLE.terminal(width)
    assert all(cell in text for cell in ("0.33", "1200", "12.25 ± 0.50"))
    assert text.count("Group") > 1
    assert max(map(len, text.splitlines())) <= max(width, 19)


def test_csv_keeps_digits_and_caveats():
    rows = list(csv.reader(io.StringIO(TABLE.csv())))
    assert float(rows[1][1]) == 1 / 3
    assert rows[2] == ["b", "", "1200", ""]
    assert rows[-1][0] == "# A note."


def test_users_text_stays_text():
    name = "=1|<b>*x*</b> [a](b) \\input{x} 5%_&\x1b[2J\nend"
    table = Table(name, ["Group", name], [[name, -1.0]], [name])
    assert "\x1b" not in table.terminal()
    assert list(csv.reader(io.StringIO(table.csv())))[1] == ["'" + name, "-1.0"]
    page = MarkdownIt().enable("table").render(table.markdown())
    assert page.count("=1|&lt;b&gt;*x*&lt;/b&gt; [a](b) \\input{x} 5%_&amp; [2J end") == 4
    assert page.count("<td") == 2
    assert table.latex().count(r"\textbackslash{}input\{x\} 5\%\_\&") == 4


def test_the_json_form_round_trips():
    assert Table(**json.loads(json.dumps(dataclasses.asdict(TABLE)))) == TABLE
    with pytest.raises(ValueError, match="2 cells"):
        Table("Ragged", ["a", "b"], [[1]])
