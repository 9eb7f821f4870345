import json
import random
import subprocess
import sys

import pytest

from datamodules.tables import write_table
from tests.metrics.score_tables import random_pad, random_pairs

SAVED = {
    "plain": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n"),
    "title": lambda text: "Scores, final\n" + text.upper(),
}


@pytest.mark.parametrize("form", SAVED)
def test_reference_values(livefair, real_data, tmp_path, form):
    for name in ("oulu_dev", "oulu_test", "species"):
        (tmp_path / name).write_bytes(
            SAVED[form]((real_data / "scores" / f"{name}.csv").read_text()).encode()
        )

    def evaluate(test, dev, *options):
        return json.loads(
            livefair("evaluate", "pad", tmp_path / test, "--dev", tmp_path / dev, "--json", *options).out
        )

    oulu = evaluate("oulu_test", "oulu_dev", "--higher_is", "attack")
    keys = ("dev_eer", "auc", "apcer", "apcer_pooled", "bpcer")
    assert [oulu[key] for key in keys] == pytest.approx([9.21, 88.06, 54.44, 43.78, 4.44], abs=0.005)
    species = evaluate("species", "species")
    assert species["threshold"] == pytest.approx(-0.148136)
    assert [species["apcer"], species["bpcer"]] == pytest.approx([16.87, 15.50], abs=0.005)


@pytest.fixture
def scores(tmp_path):
    write_table(tmp_path / "pad.csv", random_pad(rows=90))
    write_table(tmp_path / "pairs.csv", random_pairs(rows=150))
    return tmp_path


def test_tables_show_the_json_figures_with_intervals_and_counts(livefair, scores):
    command = ("evaluate", "pad", scores / "pad.csv", "--threshold", 0.5)
    figures, text = json.loads(livefair(*command, "--json").out), livefair(*command).out
    group, (low, high) = figures["groups"]["B"], figures["intervals"]["groups"]["B"]["bpcer"]
    assert f"{group['bpcer']:.2f} [{low:.2f}, {high:.2f}]" in text
    assert f"{group['errors']['live_rejected']} / {group['live']}" in text
    assert "30 subjects" in text
    assert "pass --dev" in livefair(*command[:3]).out


def test_verification_states_what_it_cannot_support(livefair, scores):
    command = ("evaluate", "verification", scores / "pairs.csv")
    figures, text = json.loads(livefair(*command, "--json").out), livefair(*command).out
    assert f"{figures['groups']['A']['accuracy']:.2f} [" in text
    assert "needs at least 300 impostor pairs" in text
    refused = livefair(*command, "--fmr", 0.1)
    assert (refused.status, refused.out) == (1, "")
    assert "needs at least 3,000" in refused.err


def test_the_wrong_way_is_called_out_beside_json(livefair, scores):
    outcome = livefair("evaluate", "pad", scores / "pad.csv", "--higher_is", "attack", "--json")
    assert json.loads(outcome.out)["auc"] < 50
    assert "wrong way" in outcome.err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("live,1\n\nreal,2\n", "one class: every row (lines 3 to 5) is live"),
        ("live,1\nattack,nan\n", "line 4 ('nan')"),
        ("live,1\nmaybe,0\n", "unknown labels: line 4 ('maybe')"),
    ],
)
def test_bad_files_name_their_lines(livefair, scores, rows, message):
    (scores / "dev.csv").write_text("My scores\nlabel,score\n" + rows)
    outcome = livefair("evaluate", "pad", scores / "pad.csv", "--dev", scores / "dev.csv")
    assert outcome.status == 1
    assert "dev.csv" in outcome.err
    assert message in outcome.err


@pytest.mark.parametrize("live", ["", "none", "Bona fide", "0", "client"])
def test_a_file_with_1_for_attack_is_refused(livefair, tmp_path, live):
    table = random_pad(rows=90).replace({"attack": {"": live}})
    is_attack = table["label"] == "attack"
    write_table(tmp_path / "right.csv", table.assign(label=(~is_attack).astype(int)))
    write_table(tmp_path / "swapped.csv", table.assign(label=is_attack.astype(int), score=1 - table["score"]))
    assert livefair("evaluate", "pad", tmp_path / "right.csv").status == 0
    for files in (["swapped.csv"], ["right.csv", "swapped.csv"]):
        test, *dev = (tmp_path / name for name in files)
        outcome = livefair("evaluate", "pad", test, *(f"--dev={path}" for path in dev))
        assert (outcome.status, outcome.out) == (1, "")
        assert "swapped.csv seems to have its labels the wrong way round" in outcome.err


def test_a_file_with_1_for_impostor_is_refused(livefair, tmp_path):
    table = random_pairs(rows=150)
    write_table(tmp_path / "swapped.csv", table.assign(label=1 - table["label"], score=-table["score"]))
    assert "wrong way round" in livefair("evaluate", "verification", tmp_path / "swapped.csv").err


def test_real_scores_squeezed_near_1_keep_their_accuracy(livefair, real_data):
    files = (real_data / "inputs/scores" / name for name in ("narrow.csv", "similarity.csv"))
    narrow, plain = (json.loads(livefair("evaluate", "verification", file, "--json").out) for file in files)
    assert narrow["ave"] == plain["ave"] == pytest.approx(97.8, abs=0.25)


def test_torch_is_not_imported(scores):
    code = "import sys; from lightning_app.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code, "evaluate", "pad", scores / "pad.csv"], check=True, capture_output=True
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "name"), [("pad", "pad.csv"), ("verification", "pairs.csv")])
def test_damaged_files_end_in_results_or_clear_errors(livefair, scores, monkeypatch, kind, name):
    monkeypatch.setattr("modules.metrics.bootstrap.REPLICATES", 5)
    chance = random.Random(0)
    lines = (scores / name).read_bytes().splitlines()
    odd = [
        b"",
        b"0",
        b"1",
        b"-1e308",
        b"1.7e308",
        b"1e-320",
        b"nan",
        b'"',
        b";",
        b"\0",
        b"\xff",
        b"\n",
        b"\x1b[2J",
        b"=1",
    ]
    statuses = set()
    for attempt in range(80):
        rows = [line.split(b",") for line in lines[: chance.choice([1, 3, 6, 25, 80])]]
        for _ in range(chance.randrange(5)):
            row = chance.choice(rows)
            row[chance.randrange(len(row))] = chance.choice(odd)
        content = b"\n".join(map(b",".join, rows))
        path = scores / "damaged.csv"
        path.write_bytes(content[: chance.choice([None, None, chance.randrange(len(content))])])
        options = ["--dev", path] * (attempt % 3 == 0) + ["--json"] * (attempt % 2)
        status, out, err = livefair("evaluate", kind, path, *options)
        assert out if status == 0 else err.startswith(f"error: {path}") and err.count("\n") == 1
        assert "\x1b" not in out + err
        statuses.add(status)
    assert statuses == {0, 1}
