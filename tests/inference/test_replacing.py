"""Writing over a model loses none of the user's work, and a stopped writer hides nothing."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.atomic import atomic_folder
from lightning_app.export.card_edits import KEPT_HEADING, with_edits
from lightning_app.inference.model_folder import open_model
from tests import tiny
from tests.inference.exports import contents, description
from tests.inference.graphs import MINUS_1_TO_1, graph, saved
from tests.released.stored import RELEASED

EDITS = ("# Door camera", "Approved for the café.", "| Owner | facilities |")
# Stops itself when the network has been written.
STOPPED = """
import os, signal, sys
from lightning_app.cli import main
from lightning_app.inference.model_folder import ModelFolder
signal.signal(signal.SIGINT, signal.default_int_handler)
ModelFolder.record_files = lambda model: os.kill(os.getpid(), int(sys.argv[1]))
sys.exit(main(sys.argv[2:]))
"""
cards = st.lists(st.sampled_from(["", "a", "b", "c", "d"]), max_size=8)


def card(model):
    return (model / "README.md").read_text("utf-8").splitlines()


def edit_card(model):
    """A changed title, a line at the end, a row in a table and a deleted note, saved as Notepad does."""
    lines = [line for line in card(model)[1:] if not line.startswith("The difference is")]
    lines.insert(lines.index("| Detector | mtcnn |"), EDITS[2])
    (model / "README.md").write_text("\n".join([EDITS[0], *lines, EDITS[1]]), "utf-8-sig", newline="\r\n")


def assert_edited_and_current(model):
    lines = card(model)
    assert [lines.count(edit) for edit in EDITS] == [1, 1, 1]
    [threshold] = [line for line in lines if line.startswith("Threshold:")]
    assert f"{description(model)['threshold']:.6g}" in threshold and "Calibrated" in threshold


@pytest.fixture
def importing(tmp_path):
    return ["import", saved(graph(), tmp_path), "--out", tmp_path / "models" / "model", *MINUS_1_TO_1]


def test_a_second_export_keeps_the_calibration_and_the_edits(
    livefair, fas_run, fas_copy, tmp_path, reused_graphs
):
    edit_card(fas_copy)
    tiny.write_liveness(tmp_path / "others")
    assert livefair("calibrate", fas_copy, tmp_path / "others", "--apcer", 50).status == 0
    assert_edited_and_current(fas_copy)
    before, identity = description(fas_copy), open_model(fas_copy).identity
    assert livefair("export", fas_run, "--out", fas_copy).status == 0
    after = description(fas_copy)
    assert (after["threshold"], after["measurements"][0]) == (before["threshold"], before["measurements"][0])
    assert open_model(fas_copy).identity == identity
    assert_edited_and_current(fas_copy)
    assert card(fas_copy)[0] == EDITS[0] and not any(
        line.startswith("The difference") for line in card(fas_copy)
    )


def test_another_network_cannot_replace_a_calibrated_one(livefair, importing, tmp_path):
    model = importing[3]
    assert livefair(*importing, "--colour", "bgr").status == 0
    identity = open_model(model).identity
    edit_card(model)
    assert livefair(*importing).status == 0
    assert open_model(model).identity != identity
    tiny.write_identities(tmp_path / "people")
    assert livefair("calibrate", model, tmp_path / "people", "--fmr", 1).status == 0
    before = contents(model)
    refused = livefair(*importing, "--colour", "bgr")
    assert refused.status == 1 and "is calibrated" in refused.err and contents(model) == before
    assert livefair(*importing, "--licence", "MIT").status == 0
    assert_edited_and_current(model)
    assert "| theirs.onnx | MIT |" in card(model)


def test_a_version_1_card_keeps_its_edits(livefair, tmp_path):
    model = shutil.copytree(RELEASED / "models" / "fas", tmp_path / "model")
    edit_card(model)
    for target in (60, 70):
        assert livefair("calibrate", model, RELEASED / "data" / "street", "--apcer", target).status == 0
        assert_edited_and_current(model)
    lines = card(model)
    assert "| not recorded | unknown |" in lines
    assert set(lines[lines.index(KEPT_HEADING) + 1 :]) == {"", *EDITS}


@given(cards, cards, cards)
def test_merging_loses_no_line_that_either_side_added(written, edited, new):
    assert with_edits(written, written, new) == new
    assert with_edits(written, edited, written) == edited
    assert set(with_edits(written, edited, new)) >= {*edited, *new} - set(written)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_stopped_writer_hides_nothing(livefair, importing, stop):
    model = importing[3]
    assert livefair(*importing).status == 0
    before = contents(model)
    command = [sys.executable, "-c", STOPPED, str(stop.value), *map(str, importing)]
    status = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).returncode
    assert contents(model) == before and not list(model.parent.rglob(".*"))
    if stop == signal.SIGKILL:
        assert len(list(model.parent.rglob("model.onnx"))) == 2
        assert livefair(*importing).status == 0
    else:
        assert status == 128 + stop
    assert list(model.parent.iterdir()) == [model]


@pytest.mark.slow
def test_a_terminated_export_leaves_nothing(fas_run, tmp_path):
    command = [
        sys.executable,
        "-c",
        STOPPED,
        str(signal.SIGTERM.value),
        "export",
        fas_run,
        "--out",
        tmp_path / "m",
    ]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 143
    assert not list(tmp_path.iterdir())


def test_a_model_that_a_kill_left_aside_comes_back(livefair, importing):
    model = importing[3]
    assert livefair(*importing).status == 0
    edit_card(model)
    model.with_name("model.livefair-unfinished").mkdir()
    model.rename(model.with_name("model.livefair-unfinished") / "earlier")
    assert livefair(*importing).status == 0
    assert set(EDITS) <= set(card(model))


def test_a_second_writer_is_refused_and_disturbs_nothing(livefair, importing):
    with atomic_folder(importing[3]) as draft:
        (draft / "first").touch()
        assert "Another `livefair`" in livefair(*importing).err
    assert list(contents(importing[3])) == ["first"]
