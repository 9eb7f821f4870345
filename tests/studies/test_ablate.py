import json
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch
from filelock import FileLock

from lightning_app.runs.folder import Run
from tests import tiny


def runs_of(result):
    return {cell["name"]: Run(Path(cell["run"])) for cell in result["cells"]}


def test_a_study_outlives_a_failed_cell_and_repeats_only_that(ablate, write_study, livefair, tmp_path):
    text = "protocols: [MI-C]\nvariants:\n  deep: {model.ldc_blocks: %d}\n  =plain|<b>: {model.ldc_blocks: 0}"
    first = ablate(write_study(text % 9), "--seeds", 0, 1, status=1)
    assert [cell["state"] for cell in first["cells"]] == ["failed", "finished"] * 2
    assert "must be 0 to 3" in first["cells"][0]["problem"]
    done = [run for name, run in runs_of(first).items() if "plain" in name]
    assert [run.record.seed for run in done] == [0, 1]
    aucs = [run.results.test_sets["casia_fasd"]["auc"] for run in done]
    deep, plain = first["tables"][0]["rows"]
    assert deep[2:5] == ["0/2", None, None]
    assert plain[2:5:2] == ["2/2", f"{statistics.mean(aucs):.2f} ± {statistics.stdev(aucs):.2f}"]
    written = [(run.folder / "metrics.json").stat().st_mtime_ns for run in done]

    second = ablate(write_study(text % 1), "--seeds", 0)
    assert [cell["state"] for cell in second["cells"]] == ["finished"] * 2
    assert [(run.folder / "metrics.json").stat().st_mtime_ns for run in done] == written
    folder = tmp_path / "study"
    assert "=plain\\|\\<b\\>" in (folder / "results.md").read_text()
    assert "\n'=plain" in (folder / "results.csv").read_text()
    assert r"=plain\textbar{}" in (folder / "results.tex").read_text()
    assert repr(aucs[0]) in (folder / "runs.csv").read_text()
    assert livefair("report", folder, "--tsne_points", 0).status == 0
    assert "=plain|&lt;b&gt;" in (folder / "report.html").read_text()


def test_a_folder_is_not_reused_with_other_settings_or_data(
    ablate, livefair, study_arguments, write_study, tiny_root, tmp_path
):
    text = "protocols: [MI-C]\nvariants: {a: {model.ldc_blocks: %d}}"
    study = write_study(text % 1)
    ablate(study)
    for change, named in [
        (["--model.learning_rate", 0.1], "model.learning_rate"),
        (["--trainer.max_epochs", 7, "--seeds", 5], "trainer.max_epochs"),
        (["--as_published"], "data.select_on"),
        (["--devices_per_cell", 2], "trainer.devices"),
        (["--root", tiny_root], "training data of MI-C"),
    ]:
        outcome = livefair(*study_arguments(study, *change))
        assert outcome.status == 1 and named in outcome.err and "--out" in outcome.err
    assert ablate(study, "--data.num_workers", 0, "--dry_run")["cells"][0]["state"] == "finished"
    with FileLock(tmp_path / "study" / ".lock"):
        assert "Another `ablate`" in livefair(*study_arguments(study)).err
    assert "variant a differed" in livefair(*study_arguments(write_study(text % 2))).err
    assert len(list(tmp_path.glob("study/cells/*/"))) == 1


@pytest.mark.parametrize(
    ("study", "options", "cause"),
    [
        ("nothing", [], "pct_heads.yaml"),
        ("ldcformer_table7", ["--model.sc_wait", 0], "sc_wait"),
        ("ldcformer_table7", ["--variants", "x"], "It has ldcformer"),
        ("ldcformer_table7", ["--root", "nowhere"], "livefair prepare"),
        ("ldcformer_table7", ["--seed_everything", 3], "--seeds"),
        ("ldcformer_table2", ["--model.ldc_blocks", 1], "no effect"),
        ("ldcformer_table7", ["--out", tiny.CONFIGS["fas"].parent], "is taken"),
        ("pct_heads", ["--as_published"], "for LDCformer"),
    ],
)
def test_a_mistake_stops_the_study_before_it_starts(
    livefair, study_arguments, tmp_path, study, options, cause
):
    outcome = livefair(*study_arguments(study, *options))
    assert outcome.status == 1 and cause in outcome.err and not (tmp_path / "study").exists()


def test_a_dry_run_finds_a_wrong_variant_and_missing_data(ablate, livefair, write_study, tiny_root, tmp_path):
    outcome = livefair("ablate", write_study("variants: {a: {}, b: {model.operator: ldk}}"), "--dry_run")
    assert outcome.status == 1 and "b.seed0" in outcome.err and "ldk" in outcome.err
    cells = ablate("ldcformer_table7", "--root", tiny_root, "--protocols", "MI-C", "SiW-1", "--dry_run")[
        "cells"
    ]
    assert [cell["state"] for cell in cells] == ["waiting", "no data"] and not (tmp_path / "study").exists()


def test_own_data_takes_the_place_of_named_protocols(ablate):
    result = ablate("ldcformer_table4", "--data.train", "[siw]", "--data.test", "[3dmad]", "--dry_run")
    assert len(result["cells"]) == 9 and {cell["state"] for cell in result["cells"]} == {"waiting"}


def test_the_fixed_auxiliary_net_is_trained_first_and_then_left_alone(ablate):
    result = ablate(
        "ldcformer_table4", "--variants", "ls+dual_fixed", "--protocols", "ICM-O", "--cells_per_device", 2
    )
    auxiliary, main = runs_of(result).values()
    recipe = auxiliary.config["model"]["init_args"]
    assert recipe["learning_rate"] == 5e-4 and recipe["backbone"] == "resnet18.a1_in1k"
    assert [name for name in auxiliary.logs() if name.startswith("loss_")] == ["loss_weighted/ls"]
    before, after = (
        torch.load(run.last_checkpoint, weights_only=True)["state_dict"] for run in (auxiliary, main)
    )
    assert all(
        torch.equal(value, after[name.replace("network.", "auxiliary.", 1)]) for name, value in before.items()
    )
    assert (main.logs()["loss/dual"].dropna() > 0).all() and len(result["rows"]) == 1


@pytest.mark.slow
def test_a_test_set_prepared_later_is_scored_without_training_again(ablate, tmp_path):
    root = tmp_path / "data"
    options = ["--variants", "H=1", "--root", root, "--data.test", "null"]
    for name in ("people", "rfw"):
        tiny.write_identities(root / name)
    [run] = runs_of(ablate("pct_heads", *options)).values()
    trained = run.last_checkpoint.stat().st_mtime_ns
    tiny.write_identities(root / "bfw", people=20)
    result = ablate("pct_heads", *options)
    assert [(row["test_set"], row["figures"]["ave"]["mean"]) for row in result["rows"]] == [
        (name, run.results.test_sets[name]["ave"]) for name in ("rfw", "bfw")
    ]
    assert run.last_checkpoint.stat().st_mtime_ns == trained
    assert len(list(tmp_path.glob("study/results*.csv"))) == len(result["tables"]) >= 2


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "devices"), [(signal.SIGINT, 1), (signal.SIGKILL, 1), (signal.SIGTERM, 2)])
def test_a_stopped_study_saves_leaves_no_process_and_continues(
    study_arguments, ablate, tmp_path, stop, devices
):
    steps = 80
    options = ["--protocols", "MI-C", "--devices_per_cell", devices, "--data.num_workers", 1]
    options += [
        "--trainer.max_steps",
        steps,
        "--trainer.max_epochs",
        1000,
        "--trainer.check_val_every_n_epoch",
        10,
    ]
    run = Run(tmp_path / "study/cells/ldcformer.MI-C.seed0")
    command = [*tiny.CLI, *map(str, study_arguments("ldcformer_table7", *options))]
    # A test runner in the background may have been started with SIGINT ignored.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as study:
        try:
            wait_for(lambda: any(run.folder.glob("logs/*/metrics.csv")) or study.poll() is not None)
            started = psutil.Process(study.pid).children(recursive=True)
        finally:
            study.send_signal(stop)
        assert study.wait() == (-stop if stop == signal.SIGKILL else 128 + stop)
    wait_for(lambda: not any(map(alive, started)), seconds=60)
    saved = torch.load(run.last_checkpoint, weights_only=True)["global_step"]
    assert 0 < saved < steps

    ablate("ldcformer_table7", *options)
    assert run.record.devices == devices and len(list(run.folder.glob("logs/version_*"))) == 2
    assert run.record.steps == steps
    assert pd.read_csv(run.folder / "logs/version_1/metrics.csv")["step"].min() == saved
    assert json.loads((tmp_path / "study/study.json").read_text())["runs"] == ["cells/ldcformer.MI-C.seed0"]
