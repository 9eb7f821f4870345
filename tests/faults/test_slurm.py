"""SLURM's variables and commands are simulated, after its manual."""

import os
import subprocess
import sys

import pytest

from datamodules.loaders import automatic_workers
from lightning_app.runs.folder import Run
from lightning_app.training.hardware import launcher_layout
from tests import tiny
from tests.faults.probes import Signal, callbacks
from tests.faults.test_distributed import free_port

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


SRUN = """
while [[ $1 == --* ]]; do shift; done
for task in $(seq 0 $((SLURM_NTASKS - 1))); do
    SLURM_STEP_ID=0 SLURM_PROCID=$task SLURM_LOCALID=$task SLURM_NODEID=0 BATCH_SHELL=$PPID "$@" &
    tasks+=($!)
done
highest=0
for task in "${tasks[@]}"; do wait $task; status=$?; ((status > highest)) && highest=$status; done
exit $highest
"""


@pytest.fixture
def sbatch(tmp_path):
    """Runs docs/train.sbatch with `livefair` standing for a script. Gives its status and scontrol's calls."""

    def submit(livefair, job=7):
        calls = tmp_path / "calls"
        calls.write_text("")
        for name, script in {"srun": SRUN, "scontrol": f'echo "$@" >> {calls}', "livefair": livefair}.items():
            (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
            (tmp_path / name).chmod(0o755)
        variables = {"JOB_ID": job, "JOB_NAME": "pct", "NTASKS": 2, "NTASKS_PER_NODE": 2, "CPUS_PER_TASK": 1}
        environment = os.environ | {f"SLURM_{name}": str(value) for name, value in variables.items()}
        environment |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
        environment["PATH"] = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
        ended = subprocess.run(["bash", tiny.PROJECT / "docs/train.sbatch"], cwd=tmp_path, env=environment)
        return ended.returncode, calls.read_text().splitlines()

    return submit


@pytest.mark.parametrize(
    ("task", "outcome"),
    [
        pytest.param("exit 143", (143, ["requeue 7"]), id="time limit or grace time"),
        pytest.param("kill -TERM $$", (143, ["requeue 7"]), id="the same, while starting"),
        pytest.param("kill -TERM $BATCH_SHELL; exit 143", (143, []), id="scancel"),
        pytest.param("exit 1", (1, []), id="error"),
        pytest.param("exit 0", (0, []), id="finished"),
    ],
)
def test_the_script_requeues_only_a_job_that_slurm_warned(sbatch, task, outcome):
    assert sbatch(task) == outcome


@pytest.mark.slow
def test_a_warned_job_saves_and_a_new_submission_continues_it(sbatch, tiny_root, tmp_path):
    warning = callbacks((Signal, {"step": 1, "name": "SIGTERM", "rank": 1, "group": False}))
    small = f"--config {tiny.CONFIGS['fr']} --data.root {tiny_root} '{warning}'"
    livefair = f'PYTHONPATH={tiny.PROJECT} exec {sys.executable} {tiny.CLI[1]} "$@" {small}'
    assert sbatch(livefair) == (143, ["requeue 7"])
    assert sbatch(livefair, job=8) == (0, [])
    run = Run(tmp_path / "runs/pct")
    assert run.record.finished and run.record.devices == 2
    assert (run.log_folder / "version_1/metrics.csv").read_text().count("\n") < len(run.logs())
