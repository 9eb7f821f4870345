import base64
import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from datamodules.tables import write_table
from lightning_app.reports import plots
from lightning_app.reports.tables import Table
from lightning_app.runs.folder import Run
from lightning_app.runs.records import Results, RunRecord
from modules.metrics.curve import Curve
from modules.metrics.pad import pad_metrics
from modules.metrics.score_table import PAD, checked
from tests.metrics.score_tables import random_pad

MARKUP = "_<img src=x onerror=alert(1)> $\\x$ 甲"


def pictures(page):
    return [
        base64.b64decode(data).decode()
        for data in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    ]


def texts(picture):
    return [text.strip() for text in ElementTree.fromstring(picture).itertext()]


def scored_run(folder, seed=0, protocol="ICM-O", group="B"):
    """A run with scores but no weights or logs."""
    run, table = Run(folder), random_pad(seed).replace({"group": {"B": group}})
    run.start(
        {"seed_everything": seed, "data": {"init_args": {"protocol": protocol}}},
        RunRecord("liveness", protocol, seed, finished=True),
    )
    write_table(run.test_scores("set"), table)
    figures = {"set": pad_metrics(table, random_pad(99))}
    run.write_results(Results("liveness", figures, run.name, protocol, synthetic=True, selected_on="dev"))
    return folder


@pytest.fixture
def report(livefair, tmp_path):
    def page(*arguments):
        outcome = livefair("report", *arguments, "--out", tmp_path / "page.html")
        assert (outcome.status, outcome.out) == (0, f"{tmp_path / 'page.html'}\n"), outcome.err
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return page


def test_a_liveness_report_is_whole_and_shows_faces_only_on_request(report, fas_run):
    page = report(fas_run, "--tsne_points", 12)
    [figures] = Run(fas_run).results.test_sets.values()
    assert f"{figures['hter']:.2f}" in page
    assert figures["threshold_source"] in html.unescape(page)
    assert "<td>model.backbone</td>" in page
    assert re.findall(r'alt="([\w-]+)', page) == ["ROC", "DET", "Scores", "Each", "t-SNE"]
    assert "features of 12 images" in page
    assert {"loss/total", "loss/ls", "loss/tran", "dev/eer"} <= set(texts(pictures(page)[3]))
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert not any("<image" in picture for picture in pictures(page))
    assert pictures(report(fas_run, "--tsne_points", 12, "--faces"))[-1].count("<image") == 12


def test_a_recognition_report(report, fr_run):
    page = report(fr_run, "--tsne_points", 12)
    [figures] = Run(fr_run).results.test_sets.values()
    assert f"{figures['ave']:.2f}" in page
    assert re.findall(r'alt="([\w-]+)', page) == ["ROC", "DET", "Scores", "Errors", "Each", "t-SNE"]
    assert set(figures["groups"]) <= set(texts(pictures(page)[3])) & set(texts(pictures(page)[5]))


def test_what_is_gone_becomes_a_note(report, fas_run, tiny_root, tmp_path):
    run = Run(shutil.copytree(fas_run, tmp_path / "run"))
    config = run.config
    config["data"]["init_args"]["root"] = str(tmp_path / "gone")
    (run.folder / "config.yaml").write_text(yaml.safe_dump(config))
    shutil.rmtree(run.folder / "scores")
    page = report(run.folder)
    assert all(text in page for text in ("There is no t-SNE", "has no plots or intervals", "HTER"))
    assert 'alt="t-SNE' in report(run.folder, "--root", tiny_root, "--tsne_points", 12)


def test_markup_stays_text(report, tmp_path):
    page = report(scored_run(tmp_path / "<i>run", group=MARKUP))
    assert "<img src=x" not in page
    assert "<i>" not in page
    assert f"<td>{html.escape(MARKUP)}</td>" in page
    assert MARKUP in texts(pictures(page)[3])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_markup_stays_text_in_a_browser(report, tmp_path):
    report(scored_run(tmp_path / "run", group=MARKUP))
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.check_output([*command, (tmp_path / "page.html").as_uri()], encoding="utf-8", timeout=90)
    assert f"<td>{html.escape(MARKUP)}</td>" in dom
    assert dom.count("<img") == 4


def test_a_study_has_its_tables_every_row_and_one_section_a_recipe(livefair, tmp_path):
    cells = {"a/0": (0, "ICM-O"), "a/1": (1, "ICM-O"), "b/0": (0, "OCI-M")}
    for name, (seed, protocol) in cells.items():
        scored_run(tmp_path / name, seed, protocol)
    table = dataclasses.asdict(Table("Loss terms", ["Variant", "HTER"], [["all", "1.25 ± 0.50"]]))
    (tmp_path / "study.json").write_text(
        json.dumps({"title": "Table 4", "tables": [table], "runs": [*cells, "c/0"]})
    )
    assert json.loads(livefair("report", tmp_path, "--json").out) == {"report": str(tmp_path / "report.html")}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"<h1>Table 4.*synthetic", page)
    assert all(text in page for text in ("1.25 ± 0.50", "<td>a/1</td>", "c/0 has no results"))
    assert re.findall(r"<h2>([^<]+?)\s*<", page) == ["All runs", "a/0", "b/0"]
    assert {"a/0", "b/0"} <= set(texts(pictures(page)[0]))


@pytest.mark.parametrize(
    ("study", "arguments", "message"),
    [
        (None, ["nowhere"], "does not exist"),
        (None, ["."], "has no results yet"),
        (None, [".", "--out", "scores.csv"], ".html file"),
        ("[]", ["."], "damaged"),
        ('{"title": "", "tables": [], "runs": ["../other"]}', ["."], "outside its folder"),
    ],
)
def test_mistakes_get_a_message(livefair, tmp_path, monkeypatch, study, arguments, message):
    monkeypatch.chdir(tmp_path)
    if study:
        (tmp_path / "study.json").write_text(study)
    outcome = livefair("report", *arguments)
    assert outcome.status == 1
    assert message in outcome.err


def test_a_thinned_curve_keeps_its_area():
    curve = Curve.of(checked(random_pad(rows=50_000), PAD))
    false_accepts, false_rejects = plots._thinned(curve)
    assert len(false_accepts) < 1500
    assert -np.trapezoid(100 - false_rejects, false_accepts) / 100 == pytest.approx(curve.auc, abs=0.01)


def test_a_score_file_gets_findings_and_curves_whichever_way_it_points(livefair, tmp_path):
    table, found = random_pad(0).replace({"group": {"B": MARKUP}}), []
    for sign, direction in ((1, "live"), (-1, "attack")):
        write_table(tmp_path / "scores.csv", table.assign(score=sign * table["score"]))
        options = ["--threshold", sign * 0.505, "--higher_is", direction, "--out", tmp_path]
        assert livefair("report", tmp_path / "scores.csv", *options).status == 0
        page = (tmp_path / "report.html").read_text()
        assert "<img src=x" not in page and "By group, " in page
        found.append((pictures(page), re.findall("<li>By group.*?</li>", page)))
    assert found[0] == found[1] and len(found[0][0]) == 2


def test_score_files_and_runs_share_a_page(livefair, tmp_path):
    run = scored_run(tmp_path / "run")
    assert (
        livefair("report", run, Run(run).test_scores("set"), "--tsne_points", 0, "--out", tmp_path).status
        == 0
    )
    page = (tmp_path / "report.html").read_text()
    assert "Test set set" in page and "test_set.csv: By group" in page and "pass --dev or --threshold" in page
    assert "are for score files" in livefair("report", run, "--threshold", 0.5).err


def test_groups_of_live_faces_alone_still_get_curves(livefair, tmp_path):
    table = checked(random_pad(0), PAD)
    write_table(tmp_path / "scores.csv", random_pad(0).assign(group=table["group"].where(table["label"])))
    assert livefair("report", tmp_path / "scores.csv", "--threshold", 0.5, "--out", tmp_path).status == 0
    page = (tmp_path / "report.html").read_text()
    assert {"A", "B"} <= set(texts(pictures(page)[0])) and "set against all attacks" in page
