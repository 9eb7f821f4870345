import json

import pytest

from tests import tiny
from tests.liveness_data import write_protocol_stores


@pytest.fixture(scope="session")
def study_root(tmp_path_factory):
    """Stores for every named protocol, and `people`."""
    root = write_protocol_stores(tmp_path_factory.mktemp("study_data"))
    tiny.write_identities(root / "people", people=24, images=3)
    return root


@pytest.fixture
def study_arguments(study_root, tmp_path):
    """For `ablate` with a tiny model and two steps a cell, in tmp_path/study."""

    def arguments(study, *more):
        config = tiny.CONFIGS["fr" if str(study).startswith("pct") else "fas"]
        small = ["--config", config, "--root", study_root, "--trainer.max_steps", 2]
        return ["ablate", study, *small, "--out", tmp_path / "study", *more]

    return arguments


@pytest.fixture
def ablate(livefair, study_arguments):
    """The JSON output of an `ablate` that must end with `status`."""

    def run(study, *more, status=0):
        outcome = livefair(*study_arguments(study, *more), "--json")
        assert outcome.status == status, outcome.err
        return json.loads(outcome.out)

    return run


@pytest.fixture
def write_study(tmp_path):
    def write(text, head="config: fas_ocim.yaml\n"):
        (tmp_path / "mine.yaml").write_text(head + text, encoding="utf-8")
        return tmp_path / "mine.yaml"

    return write
