import json
import os

import pytest
import torch

from lightning_app.training import hardware
from modules.gpus import check_gpu_kernels
from tests import tiny

CUDA_13 = ["sm_75", "sm_80", "sm_90", "sm_120", "compute_120"]
CUDA_12 = ["sm_50", "sm_60", "sm_70", "sm_80", "sm_90a"]


@pytest.fixture
def pretend(monkeypatch):
    def gpu(capability, built):
        for name, value in {
            "is_available": True,
            "device_count": 1,
            "get_device_capability": capability,
            "get_device_name": "Tesla",
            "get_arch_list": built,
        }.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)

    return gpu


def test_a_v100_without_kernels_gets_the_install_line_from_doctor_and_fit(
    pretend, livefair, tiny_root, tmp_path
):
    pretend((7, 0), CUDA_13)
    doctor = livefair("doctor", "--root", tiny_root)
    fit = livefair(*tiny.fit_arguments("fas", tiny_root, tmp_path / "run", "--trainer.accelerator", "auto"))
    assert doctor.status == fit.status == 1
    assert "whl/cu126" in doctor.out
    assert "whl/cu126" in fit.err


@pytest.mark.parametrize(
    ("capability", "built", "precision"),
    [((7, 0), CUDA_12, "16-mixed"), ((8, 6), CUDA_13, "bf16-mixed"), ((13, 0), CUDA_13, "bf16-mixed")],
)
def test_precision_follows_the_gpu(pretend, capability, built, precision):
    pretend(capability, built)
    check_gpu_kernels()
    assert hardware.native_precision("cuda") == precision


def test_doctor_tells_whole_stores_from_cut_and_unfinished_ones(livefair, tmp_path):
    for name in ("whole", "cut", "unfinished"):
        tiny.write_liveness(tmp_path / name, faceless=1)
    os.truncate(tmp_path / "cut/manifest.parquet", 50)
    (tmp_path / "unfinished/settings.json").rename(tmp_path / "unfinished/unfinished.json")
    outcome = livefair("doctor", "--root", tmp_path, "--json")
    findings = {finding["check"]: finding for finding in json.loads(outcome.out)}
    assert outcome.status == 1
    assert findings["data whole"]["detail"].startswith("21 samples, 1 without a face")
    assert findings["data cut"]["status"] == findings["data unfinished"]["status"] == "problem"


@pytest.mark.parametrize(
    ("environment", "layout"),
    [
        (
            {"TORCHELASTIC_RUN_ID": "x", "LOCAL_WORLD_SIZE": "4", "WORLD_SIZE": "8"},
            {"devices": 4, "num_nodes": 2},
        ),
        ({"SLURM_NTASKS": "16", "SLURM_NNODES": "2", "SLURM_STEP_ID": "0"}, {"devices": 8, "num_nodes": 2}),
        ({"SLURM_NTASKS": "8", "SLURM_NNODES": "1"}, {}),
    ],
)
def test_devices_and_nodes_come_from_the_launcher(monkeypatch, environment, layout):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert hardware.launcher_layout() == layout
