import shutil
import signal
import subprocess
import sys

import pytest
import torch
from filelock import FileLock

from lightning_app.runs.checkpoints import KEY, load_checkpoint
from lightning_app.runs.folder import Run
from tests import tiny
from tests.faults.probes import Crash, Maps, Signal, TerminateJob, callbacks, last_checkpoint

EVERY_STEP = ("--checkpoint_every_seconds", 0)
UNHARMED = "--trainer.callbacks=[]"
# Epochs have 5 steps (fas) and 4 (fr). Dropout, the auxiliary net's freeze and a rate change all take part.
RECIPES = {
    "fas": (
        "--model.auxiliary_epochs",
        2,
        "--model.backbone_args.drop_path_rate",
        0.2,
        "--trainer.max_epochs",
        3,
    ),
    "fr": ("--trainer.max_epochs", 3),
}
both_models = pytest.mark.parametrize("task", ["fas", "fr"])


@pytest.fixture(scope="module")
def unbroken(tiny_root, tmp_path_factory):
    from lightning_app.cli import main

    folders = {task: tmp_path_factory.mktemp("runs") / task for task in RECIPES}
    for task, folder in folders.items():
        assert main(tiny.fit_arguments(task, tiny_root, folder, *RECIPES[task])) == 0
    return folders


def assert_same_run(folder, reference):
    ours, theirs = last_checkpoint(folder), last_checkpoint(reference)
    assert ours["global_step"] == theirs["global_step"]
    torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
    chosen = [load_checkpoint(Run(each).checkpoint).content["global_step"] for each in (folder, reference)]
    assert chosen[0] == chosen[1]
    for column in ("loss/total", "dev/eer"):
        logs = [
            Run(each).logs()[["step", column]].dropna().to_numpy().tolist() for each in (folder, reference)
        ]
        assert logs[0] == logs[1]


@pytest.mark.parametrize(("task", "step"), [("fas", 0), ("fas", 5), ("fas", 7), ("fr", 4), ("fr", 7)])
def test_a_crashed_run_resumes_to_the_same_weights(livefair, tiny_root, tmp_path, unbroken, task, step):
    crash = callbacks((Crash, {"step": step}))
    assert livefair(
        *tiny.fit_arguments(task, tiny_root, tmp_path / "run", *RECIPES[task], *EVERY_STEP, crash)
    ).status
    assert livefair("fit", "--resume", tmp_path / "run", UNHARMED).status == 0
    assert_same_run(tmp_path / "run", unbroken[task])


@both_models
def test_a_run_cut_short_by_max_steps_can_be_extended(livefair, tiny_root, tmp_path, unbroken, task):
    livefair(*tiny.fit_arguments(task, tiny_root, tmp_path / "run", *RECIPES[task], "--trainer.max_steps", 6))
    for steps in (10, 10, -1, -1):
        outcome = livefair(
            "fit",
            "--ckpt_path",
            tmp_path / "run/checkpoints/last.ckpt",
            "--trainer.max_steps",
            steps,
            "--trainer.max_epochs",
            3,
        )
        assert outcome.status == 0
    ours, theirs = last_checkpoint(tmp_path / "run"), last_checkpoint(unbroken[task])
    torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)


@pytest.mark.slow
@both_models
@pytest.mark.parametrize(
    ("name", "status", "saving"), [("SIGKILL", -signal.SIGKILL, EVERY_STEP), ("SIGTERM", 143, ())]
)
def test_a_signal_to_every_process_loses_nothing(
    wandb_server, tiny_root, tmp_path, unbroken, task, name, status, saving
):
    folder = tmp_path / "run"
    options = (*RECIPES[task], *saving, "--data.num_workers", 2, "--wandb.mode", "offline")
    arguments = tiny.fit_arguments(
        task, tiny_root, folder, *options, callbacks((Signal, {"step": 6, "name": name}))
    )
    assert tiny.run_cli(*arguments, check=False, start_new_session=True).returncode == status
    assert last_checkpoint(folder)["global_step"] == (7 if name == "SIGTERM" else 6)
    assert not Run(folder).record.finished
    tiny.run_cli("fit", "--resume", folder, UNHARMED)
    assert_same_run(folder, unbroken[task])
    assert {path.name.rpartition("-")[2] for path in folder.glob("wandb/offline-run-*")} == {
        Run(folder).record.wandb_id
    }


def test_sigterm_that_kills_wandbs_service_too_still_saves(
    livefair, wandb_server, tiny_root, tmp_path, unbroken
):
    folder, stop = tmp_path / "run", callbacks((TerminateJob, {"step": 6}))
    arguments = tiny.fit_arguments("fas", tiny_root, folder, *RECIPES["fas"], "--data.num_workers=1", stop)
    stopped = tiny.run_cli(*arguments, check=False, start_new_session=True)
    assert stopped.returncode == 143 and "Traceback" not in stopped.stderr, stopped.stderr
    assert last_checkpoint(folder)["global_step"] == 7
    assert livefair("fit", "--resume", folder, UNHARMED, "--wandb.mode=disabled").status == 0
    assert_same_run(folder, unbroken["fas"])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_resumed_run_keeps_no_checkpoint_mapped(livefair, tmp_path, unbroken):
    folder, probe = shutil.copytree(unbroken["fas"], tmp_path / "run"), (Maps, {"log": tmp_path / "maps"})
    assert livefair("fit", "--resume", folder, "--trainer.max_epochs=4", callbacks(probe)).status == 0
    assert str(folder) not in (tmp_path / "maps").read_text()


def test_the_last_checkpoint_is_refreshed_while_the_dev_metric_stays_constant(livefair, tiny_root, tmp_path):
    frozen = ("--model.learning_rate", 0, "--trainer.max_epochs", 4, callbacks((Crash, {"step": 15})))
    livefair(*tiny.fit_arguments("fas", tiny_root, tmp_path / "run", *frozen, *EVERY_STEP))
    run = Run(tmp_path / "run")
    assert run.logs()["dev/log_loss"].dropna().nunique() == 1
    assert load_checkpoint(run.best_checkpoint).content["global_step"] == 5
    assert last_checkpoint(run.folder)[KEY]["position"] == {"epoch": 3, "draws": 0}


@pytest.mark.parametrize(
    ("task", "option", "value"),
    [("fas", "model.learning_rate", 0.5), ("fas", "data.protocol", "OCI-M"), ("fr", "seed_everything", 1)],
)
def test_an_override_that_a_resume_cannot_honour_is_refused(
    livefair, tmp_path, unbroken, task, option, value
):
    folder = shutil.copytree(unbroken[task], tmp_path / "run")
    for where in (("--resume", folder), ("--ckpt_path", Run(folder).last_checkpoint)):
        assert f"cannot change --{option}" in livefair("fit", *where, f"--{option}", value).err
    assert Run(folder).config == Run(unbroken[task]).config


def test_resuming_needs_the_same_data_and_the_run_to_itself(livefair, tiny_root, tmp_path, unbroken):
    folder = shutil.copytree(unbroken["fas"], tmp_path / "run")
    moved = shutil.copytree(tiny_root, tmp_path / "moved")
    assert livefair("fit", "--resume", folder, "--data.root", moved).status == 0
    with FileLock(folder / ".lock"):
        assert "Another `fit`" in livefair("fit", "--resume", folder).err
    shutil.rmtree(moved / "msu_mfsd")
    tiny.write_liveness(moved / "msu_mfsd", "msu_mfsd", subjects=9)
    assert "not those" in livefair("fit", "--resume", folder).err
    assert "not a run folder" in livefair("fit", "--resume", tmp_path / "typo").err


@pytest.mark.slow
@both_models
@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])
def test_a_failed_checkpoint_write_leaves_the_last_one_whole(
    livefair, tiny_root, tmp_path, unbroken, task, killed
):
    """A limit on file size stands in for the disk. Past it a write fails, or SIGXFSZ kills the process."""
    folder = tmp_path / "run"
    livefair(
        *tiny.fit_arguments(
            task, tiny_root, folder, *RECIPES[task], *EVERY_STEP, callbacks((Crash, {"step": 2}))
        )
    )
    limit = Run(folder).last_checkpoint.stat().st_size // 2
    program = (
        "import resource, signal, sys; from lightning_app.cli import main;"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}));"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        f"signal.signal(signal.SIGXFSZ, signal.{'SIG_DFL' if killed else 'SIG_IGN'}); sys.exit(main())"
    )
    command = [sys.executable, "-c", program, "fit", "--resume", folder, UNHARMED]
    failed = subprocess.run(command, capture_output=True, text=True, cwd=tiny.PROJECT)
    assert failed.returncode == (-signal.SIGXFSZ if killed else 1)
    assert killed or ("is the disk full?" in failed.stderr and "Traceback" not in failed.stderr)
    assert last_checkpoint(folder)["global_step"] == 2
    assert livefair("fit", "--resume", folder).status == 0
    assert_same_run(folder, unbroken[task])
    assert not list(folder.glob("checkpoints/.*"))
