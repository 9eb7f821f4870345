import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from lightning_app.cli import main
from tests import tiny
from tests.wandb_server import serving

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
os.environ["WANDB_MODE"] = "disabled"  # `wandb_server` lifts this


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def livefair(capsys):
    """Runs the real command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def wandb_server(monkeypatch, tmp_path):
    """For every test that runs the W&B client, offline too."""
    with serving(monkeypatch, tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def real_data():
    """The folder of real captures, listings and scores, which is not part of the project."""
    folder = os.environ.get("LIVEFAIR_TEST_DATA")
    if not folder:
        pytest.skip("LIVEFAIR_TEST_DATA does not name a folder of real test data")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_root(tmp_path_factory):
    """Prepared stand-ins for the four OCIM datasets, and `people` for recognition. Do not change them."""
    root = tmp_path_factory.mktemp("data")
    tiny.write_root(root)
    return root


@pytest.fixture(scope="session")
def fas_run(tiny_root, tmp_path_factory):
    """The folder of a fitted and tested LDCformerFAS. Copy it before changing it."""
    return _tested_run("fas", tiny_root, tmp_path_factory.mktemp("runs") / "fas", "--trainer.max_epochs", 10)


@pytest.fixture(scope="session")
def fr_run(tiny_root, tmp_path_factory):
    """The same for PCTFairFR. Its dev set has enough pairs for an export to get a threshold."""
    return _tested_run("fr", tiny_root, tmp_path_factory.mktemp("runs") / "fr", "--data.dev_fraction", 0.5)


def _tested_run(task, root, folder, *overrides):
    assert main(tiny.fit_arguments(task, root, folder, *overrides)) == 0
    assert main(["test", str(folder), "--trainer.accelerator", "cpu", "--trainer.precision", "32-true"]) == 0
    return folder
