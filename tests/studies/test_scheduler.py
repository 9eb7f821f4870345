"""GPUs are simulated: only their count is, and the processes are real."""

import os
import signal

import psutil
import pytest
import torch

from lightning_app.errors import CommandError
from lightning_app.studies import scheduler, worker


@pytest.mark.parametrize(
    ("visible", "count", "per_cell", "sharing", "slots"),
    [
        (None, 3, 1, 1, ["0", "1", "2"]),
        ("7,2, GPU-a,4,5", 5, 2, 1, ["7,2", "GPU-a,4"]),
        ("3,5", 2, 1, 2, ["3", "5", "3", "5"]),
        ("", 0, 2, 1, [""]),
    ],
)
def test_slots_stay_within_the_visible_gpus(monkeypatch, visible, count, per_cell, sharing, slots):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert scheduler.device_slots("auto", per_cell, sharing) == slots
    assert scheduler.device_slots("cpu", per_cell, 1) == [""]
    if count:
        with pytest.raises(CommandError, match=f"finds {count} GPUs"):
            scheduler.device_slots("auto", count + 1, 1)


def test_each_running_cell_has_a_gpu_to_itself_and_a_killed_one_frees_it(ablate, monkeypatch):
    start, gpus = worker.start, []

    def started_on_the_cpu(job, log, environment, ranks):
        gpus.append(environment["CUDA_VISIBLE_DEVICES"])
        process = start(job, log, environment | {"CUDA_VISIBLE_DEVICES": ""}, ranks)
        if len(gpus) == 2:
            os.kill(process.pid, signal.SIGKILL)
        return process

    monkeypatch.setattr(scheduler, "device_slots", lambda *_: ["4", "6"])
    monkeypatch.setattr(worker, "start", started_on_the_cpu)
    cells = ablate("ldcformer_table7", "--protocols", "MI-C", "--seeds", 0, 1, 2, status=1)["cells"]
    assert gpus == ["4", "6", "6"]
    assert [cell["state"] for cell in cells] == ["finished", "failed", "finished"]
    assert "killed" in cells[1]["problem"]


def test_a_cell_for_a_gpu_is_not_forked_from_loaded_libraries(tmp_path):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "63"}
    job = worker.Job(str(tmp_path), [], {}, [], fits=False, tests=True)
    process = worker.start(job, tmp_path / "log", environment, ranks=1)
    assert psutil.Process(process.pid).ppid() == os.getpid()  # not the fork server's child
    process.join()
    assert process.exitcode == 1 and "neither a run folder" in (tmp_path / "log").read_text()
