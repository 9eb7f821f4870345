"""Several CPU processes over gloo, through the real command line."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pandas as pd
import pytest
import torch

from lightning_app.runs.checkpoints import KEY
from lightning_app.runs.folder import Run
from tests import tiny
from tests.faults.probes import (
    Crash,
    FirstStep,
    HostReads,
    Signal,
    SlowToFail,
    Snapshot,
    callbacks,
    last_checkpoint,
)
from tests.wandb_server import KEY as KEY_OF_MOCK

both_models = pytest.mark.parametrize("task", ["fas", "fr"])
ON_CPU = ("--trainer.accelerator", "cpu", "--trainer.precision", "32-true")


def devices(count):
    return "--trainer.devices", count


def scores(folder):
    return {path.name: pd.read_csv(path) for path in folder.glob("scores/*.csv")}


def assert_same_scores(found, expected):
    assert found.keys() == expected.keys() != set()
    for name, table in expected.items():
        pd.testing.assert_frame_equal(found[name], table, atol=1e-6, rtol=0)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def together(commands, environments):
    processes = [
        subprocess.Popen(
            list(map(str, command)), env=os.environ | environment, stderr=subprocess.PIPE, text=True
        )
        for command, environment in zip(commands, environments, strict=True)
    ]
    try:
        for process in processes:
            errors = process.communicate(timeout=500)[1]
            assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize(("task", "joined"), [("fas", 24), pytest.param("fr", 16, marks=pytest.mark.slow)])
def test_two_processes_learn_resume_and_score_as_one_does(livefair, tiny_root, tmp_path, task, joined):
    probe = (FirstStep, {"folder": tmp_path})
    options = ("--trainer.max_steps", 3, "--checkpoint_every_seconds", 0, callbacks(probe))
    cut = callbacks(probe, (Snapshot, {"step": 1, "run": tmp_path / "two", "copy": tmp_path / "cut"}))
    tiny.run_cli(*tiny.fit_arguments(task, tiny_root, tmp_path / "two", *options, cut, *devices(2)))
    assert last_checkpoint(tmp_path / "cut")["global_step"] == 1
    tiny.run_cli("fit", "--resume", tmp_path / "cut", callbacks(probe))
    resumed, whole = (last_checkpoint(tmp_path / name)["state_dict"] for name in ("cut", "two"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)

    livefair(*tiny.fit_arguments(task, tiny_root, tmp_path / "one", *options, "--data.batch_size", joined))
    first, second, alone = (torch.load(tmp_path / f"{name}.pt") for name in ("0_of_2", "1_of_2", "0_of_1"))
    for field, whole in alone["batches"][0].items():
        assert torch.equal(torch.cat([first["batches"][0][field], second["batches"][0][field]]), whole)
    assert not torch.equal(first["batches"][0]["images"], second["batches"][0]["images"])
    for name, gradient in alone["gradients"].items():
        torch.testing.assert_close(
            first["gradients"][name], gradient, rtol=0, atol=1e-7 + 1e-3 * gradient.abs().max().item()
        )
    assert Run(tmp_path / "two").record.global_batch == joined

    printed = json.loads(tiny.run_cli("test", tmp_path / "two", *ON_CPU, *devices(2), "--json").stdout)
    on_two = scores(tmp_path / "two")
    assert printed["runs"] == [json.loads((tmp_path / "two/metrics.json").read_text())]
    livefair("test", tmp_path / "two", *ON_CPU)
    assert_same_scores(on_two, scores(tmp_path / "two"))


@pytest.mark.slow
@both_models
def test_three_processes_score_as_one_does(request, tmp_path, task):
    reference = request.getfixturevalue(f"{task}_run")
    folder = shutil.copytree(reference, tmp_path / "run", ignore=shutil.ignore_patterns("scores"))
    tiny.run_cli("test", folder, *ON_CPU, *devices(3))
    assert_same_scores(scores(folder), scores(reference))


@pytest.mark.slow
def test_fewer_samples_than_processes_and_several_runs(livefair, tiny_root, fas_run, tmp_path):
    root = shutil.copytree(tiny_root, tmp_path / "data")
    tiny.write_liveness(root / "pair", subjects=1, attacks=["print"], frames=1)
    folders = [shutil.copytree(fas_run, tmp_path / name) for name in ("a", "b")]
    options = (*ON_CPU, "--data.root", root, "--data.test", "[pair]")
    assert (
        len(json.loads(tiny.run_cli("test", *folders, *options, *devices(3), "--json").stdout)["runs"]) == 2
    )
    livefair("test", folders[0], *options)
    on_three, on_one = (scores(retest) for retest in sorted(folders[0].glob("retests/*")))
    assert len(on_three["test_pair.csv"]) == 2
    assert_same_scores(on_three, on_one)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "options"),
    [
        (
            "fas",
            ["--model.auxiliary_epochs=1", "--data.batch_size=2"],
        ),  # the freeze; each rank lacks a family
        ("fas", ["--model.auxiliary_epochs=0", "--model.sc_weight=0", "--model.trip_weight=0"]),
        ("fas", ["--model.dual_weight=0", "--model.sc_weight=0", "--model.tran_weight=0"]),
        ("fas", [f"--model.{term}_weight=0" for term in ("dual", "sc", "trip", "tran")]),
        ("fr", ["--model.method=baseline", "--data.images_per_step=32"]),
        ("fr", ["--model.method=mtl"]),
        ("fr", ["--model.ct_stages=[2]", "--model.race_weight=0"]),
    ],
    ids=str,
)
def test_no_switch_leaves_ddp_waiting(tiny_root, tmp_path, task, options):
    tiny.run_cli(*tiny.fit_arguments(task, tiny_root, tmp_path / "run", *options, *devices(2)))
    assert last_checkpoint(tmp_path / "run")[KEY]["position"] == {"epoch": 2, "draws": 0}


@pytest.mark.slow
@pytest.mark.parametrize(("task", "draws", "steps"), [("fas", 48, 2 + 1 + 5), ("fr", 32, 8)])
def test_sigterm_to_one_rank_saves_and_one_device_goes_on(livefair, tiny_root, tmp_path, task, draws, steps):
    stop = callbacks((Signal, {"step": 1, "name": "SIGTERM", "rank": 1, "group": False}))
    stopped = tiny.run_cli(
        *tiny.fit_arguments(task, tiny_root, tmp_path / "run", *devices(2), stop), check=False
    )
    assert "Saved at step 2" in stopped.stderr
    assert last_checkpoint(tmp_path / "run")[KEY]["position"] == {"epoch": 0, "draws": draws}
    assert livefair("fit", "--resume", tmp_path / "run", *devices(1), "--trainer.callbacks=[]").status == 0
    assert last_checkpoint(tmp_path / "run")["global_step"] == steps


@pytest.mark.slow
@both_models
def test_two_processes_resume_to_the_same_weights(tiny_root, tmp_path, task):
    options = (*devices(2), "--checkpoint_every_seconds", 0, "--data.num_workers", 1)
    tiny.run_cli(*tiny.fit_arguments(task, tiny_root, tmp_path / "whole", *options))
    kill = callbacks((Signal, {"step": 5, "name": "SIGKILL"}))
    arguments = tiny.fit_arguments(task, tiny_root, tmp_path / "run", *options, kill)
    assert tiny.run_cli(*arguments, check=False, start_new_session=True).returncode < 0
    tiny.run_cli("fit", "--resume", tmp_path / "run", "--trainer.callbacks=[]")
    resumed, whole = (last_checkpoint(tmp_path / name)["state_dict"] for name in ("run", "whole"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


@pytest.mark.slow
def test_the_first_rank_gets_to_print_its_error(wandb_server, tiny_root, tmp_path):
    """It is slow to fail, and then outlives the others by the time that W&B's silent server takes."""
    wandb_server.answering.clear()
    probes = callbacks((Crash, {"step": 1}), (SlowToFail, {}))
    arguments = tiny.fit_arguments("fas", tiny_root, tmp_path / "run", *devices(2), probes)
    failed = tiny.run_cli(*arguments, check=False, env=os.environ | {"WANDB_API_KEY": KEY_OF_MOCK})
    assert (failed.returncode, failed.stderr.count("error: power cut")) == (1, 1)


@pytest.mark.slow
def test_ranks_read_a_tensor_in_few_steps(tiny_root, tmp_path):
    options = ("--data.batch_size=2", "--trainer.max_epochs=3", "--trainer.log_every_n_steps=1000")
    probe = callbacks((HostReads, {"log": tmp_path / "reads.json"}))
    tiny.run_cli(*tiny.fit_arguments("fas", tiny_root, tmp_path / "run", *options, probe, *devices(2)))
    votes, divergence_checks, last = [0, 1, 2, 4, 8, 16, 32], [19, 39], 41
    assert json.loads((tmp_path / "reads.json").read_text()) == sorted([*votes, *divergence_checks, last])


@pytest.mark.slow
@both_models
def test_eight_processes(tiny_root, tmp_path, task):
    tiny.run_cli(*tiny.fit_arguments(task, tiny_root, tmp_path / "run", "--data.batch_size=2", *devices(8)))
    record = Run(tmp_path / "run").record
    assert (record.devices, record.global_batch, record.finished) == (8, 16, True)


@pytest.mark.slow
@both_models
@pytest.mark.parametrize("launcher", ["torchrun", "srun"])
def test_two_nodes_on_loopback_share_one_run_folder(tiny_root, tmp_path, task, launcher):
    fit = [tiny.CLI[1], "fit", "--config", tiny.CONFIGS[task], "--data.root", tiny_root, "--runs", tmp_path]
    port = str(free_port())
    if launcher == "torchrun":
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
        together([[*torchrun, f"--master-port={port}", f"--node-rank={n}", *fit] for n in range(2)], [{}, {}])
    else:  # the variables that srun sets
        job = {"SLURM_NTASKS": "2", "SLURM_NNODES": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_STEP_ID": "0"}
        job |= {"SLURM_JOB_ID": "1", "SLURM_LOCALID": "0", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
        together([[sys.executable, *fit]] * 2, [job | {"SLURM_PROCID": n, "SLURM_NODEID": n} for n in "01"])
    [folder] = tmp_path.iterdir()
    assert (Run(folder).record.devices, Run(folder).record.finished) == (2, True)
