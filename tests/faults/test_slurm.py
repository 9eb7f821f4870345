"""SLURM's variables and commands are simulated, after its manual."""

import os

import pytest

from datamodules.loaders import automatic_workers
from lightning_app.runs.folder import Run
from lightning_app.training.hardware import launcher_layout
from tests import tiny

STEP = {"JOB_ID": 7, "STEP_ID": 0, "NTASKS": 8, "NNODES": 1, "PROCID": 0, "LOCALID": 0, "NODEID": 0}
SHELL = {"PTY_PORT": 40000, "TASK_PID": 1, "JOB_NAME": "bash"}


@pytest.fixture
def slurm(monkeypatch):
    def set_variables(**variables):
        for name, value in (STEP | variables).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))

    return set_variables


@pytest.mark.parametrize(
    ("bound_to", "variables", "workers"),
    [
        (5, {"CPUS_PER_TASK": 5, "CPUS_ON_NODE": 40}, 5),
        (40, {"CPUS_PER_TASK": 5, "CPUS_ON_NODE": 40}, 5),
        (96, {"CPUS_ON_NODE": 32}, 4),
        (40, SHELL, 5),
        (5, SHELL | {"CPUS_PER_TASK": 5}, 1),
    ],
)
def test_each_of_eight_ranks_gets_workers_for_its_cores(monkeypatch, slurm, bound_to, variables, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(bound_to), raising=False)
    slurm(**variables)
    assert automatic_workers(on_gpu=True, ranks=8) == workers


@pytest.mark.parametrize(
    ("variables", "devices"),
    [
        (SHELL, None),
        ({"JOB_NAME": "bash"}, None),
        (SHELL | {"TASK_PID": os.getpid()}, 8),  # srun, typed into that shell
        ({"JOB_NAME": "bash", "TASK_PID": 1}, 8),  # srun bash script.sh
    ],
    ids=["shell", "named as a shell", "srun from a shell", "wrapped"],
)
def test_tasks_count_as_devices_only_where_each_runs_the_command(slurm, variables, devices):
    slurm(**variables)
    assert launcher_layout().get("devices") == devices


def test_fit_in_an_interactive_shell_waits_for_no_other_task(livefair, slurm, tiny_root, tmp_path):
    slurm(**SHELL, NTASKS_PER_NODE=8)
    assert not launcher_layout()  # or the next line would hang
    assert (
        livefair(*tiny.fit_arguments("fas", tiny_root, tmp_path / "run", "--trainer.max_steps=1")).status == 0
    )
    assert Run(tmp_path / "run").record.devices == 1
