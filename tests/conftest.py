import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from lightning_app.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
os.environ["WANDB_MODE"] = "disabled"  # tests of W&B set it to "offline"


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


@pytest.fixture(scope="session")
def real_data():
    """The folder of real captures, listings and scores, which is not part of the project."""
    folder = os.environ.get("LIVEFAIR_TEST_DATA")
    if not folder:
        pytest.skip("LIVEFAIR_TEST_DATA does not name a folder of real test data")
    return Path(folder)
