"""The real W&B client against a server on loopback: what it is sent, and what happens when it fails."""

import json
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from datamodules.sources.records import Record
from datamodules.store import Store
from datamodules.store_writer import write_store
from lightning_app.runs.folder import Run
from tests import tiny
from tests.faults.probes import Crash, callbacks
from tests.wandb_server import KEY

ON_CPU = ("--trainer.accelerator=cpu", "--trainer.precision=32-true")
SECRET = "Zelda"


@pytest.fixture
def logged_in(wandb_server, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("PYTHONPATH", str(tiny.PROJECT))
    monkeypatch.chdir(tmp_path)
    return wandb_server


@pytest.fixture
def fit(livefair, tiny_root, tmp_path):
    short = "--trainer.max_steps=2"
    return lambda *more: livefair(*tiny.fit_arguments("fas", tiny_root, tmp_path / "run", short, *more))


def offline_runs(tmp_path):
    return list(tmp_path.glob("run/wandb/offline-run-*/*.wandb"))


def with_secret_names(source, folder):
    """A copy of a store in which people, files, groups and attack types are all named after someone."""
    store, samples = Store(source), []
    for row in store.manifest(["sample", "subject", "label", "attack", "first_crop", "crops"]).itertuples():
        record = Record(f"{SECRET}{row.sample}", None, f"{SECRET}{row.subject}", row.label)
        group = f"{SECRET}{int(row.subject.lstrip('p')) % 2}"
        record = replace(record, attack=row.attack and SECRET + row.attack, group=group)
        crops = [store.image(row.first_crop + n, store.crop.size) for n in range(row.crops)]
        samples.append((record, crops if row.Index else []))  # one has no face, and so is listed
    write_store(folder, "liveness_folder" if row.label else "identity_folder", store.crop, samples)


@pytest.mark.parametrize("mode", [pytest.param("offline", marks=pytest.mark.slow), "disabled"])
def test_wandbs_own_switch_is_obeyed(logged_in, fit, tmp_path, mode):
    if mode == "offline":
        subprocess.run([sys.executable, "-m", "wandb", mode], check=True)
    else:  # what that command writes
        (tmp_path / "wandb").mkdir()
        (tmp_path / "wandb/settings").write_text(f"[default]\nmode = {mode}\n")
    outcome = fit()
    assert not logged_in.received
    assert outcome.status == 0 and f"W&B is {mode}" in outcome.err
    assert len(offline_runs(tmp_path)) == (mode == "offline")


def test_a_self_hosted_login_and_project_are_found_and_no_error_text_is_sent(
    logged_in, fit, monkeypatch, tmp_path
):
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.delenv("WANDB_BASE_URL")
    (tmp_path / "WANDB_CONFIG_DIR").mkdir()
    (tmp_path / "WANDB_CONFIG_DIR/settings").write_text(
        f"[default]\nbase_url = {logged_in.url}\nproject = ours\n"
    )
    (tmp_path / "NETRC").write_text(f"machine 127.0.0.1:{logged_in.server_port} login user password {KEY}\n")
    outcome = fit(callbacks((Crash, {"step": 1})))
    assert f"online: {logged_in.url}/team/ours/runs/{Run(tmp_path / 'run').record.wandb_id}" in outcome.err
    assert "loss/total" in logged_in.text and '"exitcode":1' in logged_in.text
    assert "power cut" in outcome.err and "power cut" not in logged_in.text
    assert "wandb-metadata.json" not in logged_in.text


@pytest.mark.parametrize("task", ["fr", pytest.param("fas", marks=pytest.mark.slow)])
def test_no_name_from_the_data_reaches_the_server(logged_in, livefair, tiny_root, tmp_path, task):
    train, test = ("people", "people") if task == "fr" else tiny.OCIM[:2]
    for name in {train, test}:
        with_secret_names(tiny_root / name, tmp_path / "data" / name)
    options = (
        f"--data.train=[{train}]",
        f"--data.test=[{test}]",
        "--trainer.max_steps=1",
        "--wandb.mode=disabled",
    )
    assert livefair(*tiny.fit_arguments(task, tmp_path / "data", tmp_path / "run", *options)).status == 0
    outcome = livefair("test", tmp_path / "run", *ON_CPU, "--wandb.mode=online")
    assert SECRET in outcome.out
    assert all(sent in logged_in.text for sent in ("test/auc", '"Note"'))
    assert SECRET not in logged_in.text
    assert "group 2" in logged_in.text


@pytest.mark.slow
def test_nor_through_a_studys_tables(logged_in, livefair, tiny_root, tmp_path):
    with_secret_names(tiny_root / "people", tmp_path / "data/people")
    (tmp_path / "mine.yaml").write_text(
        "config: fr_balancedface.yaml\nvariants: {plain: {model.method: baseline}}"
    )
    options = ("--config", tiny.CONFIGS["fr"], "--root", "data", "--trainer.max_steps=1", "--out", "study")
    assert SECRET in livefair("ablate", "mine.yaml", *options).out
    assert '"Variant"' in logged_in.text and SECRET not in logged_in.text


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["closed", "silent", "refusing"])
def test_without_a_server_the_run_trains_at_once_and_goes_offline(
    logged_in, fit, monkeypatch, tmp_path, fault
):
    logged_in.refuses = fault == "refusing"
    if fault == "silent":
        logged_in.answering.clear()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if fault == "closed":
            monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        outcome = fit()
    assert outcome.status == 0 and "W&B could not start" in outcome.err
    assert outcome.err.index("Finished at step 2") < outcome.err.index("W&B is offline")
    [log] = offline_runs(tmp_path)
    assert b"loss/total" in log.read_bytes()


@pytest.mark.slow
def test_a_server_that_falls_silent_costs_no_results(logged_in, fit, livefair, monkeypatch, tmp_path):
    fit("--wandb.mode=disabled")
    answer = logged_in.answer

    def answer_until_the_run_exists(query, variables):
        if "upsertBucket" in query:
            logged_in.answering.clear()
        return answer(query, variables)

    monkeypatch.setattr(logged_in, "answer", answer_until_the_run_exists)
    outcome = livefair("test", tmp_path / "run", *ON_CPU, "--wandb.mode=online", "--json")
    assert outcome.status == 0 and json.loads(outcome.out)["runs"]
    assert "W&B did not get everything" in outcome.err
