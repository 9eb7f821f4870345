import pytest
import torch

from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from tests import tiny
from tests.faults.probes import Crash, callbacks, last_checkpoint
from tests.released.stored import RELEASED

STILL = ("--model.learning_rate", 0, "--trainer.max_steps", 1)
IMAGES = torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def fit(livefair, tmp_path):
    """On new data, into tmp_path/run."""
    tiny.write_liveness(tmp_path / "data/mine", attacks=("print",))
    place = ("--data.root", tmp_path / "data", "--data.train", "[mine]", "--trainer.precision", "32-true")
    return lambda *more: livefair("fit", "--resume", tmp_path / "run", *more, *place)


def test_a_run_goes_on_from_an_earlier_ones_weights_and_recipe(fit, fas_run, tmp_path):
    assert fit("--init", fas_run, *STILL).status == 0
    earlier, later = TrainedRun.find(fas_run), TrainedRun.find(tmp_path / "run")
    torch.testing.assert_close(later.model()(IMAGES), earlier.model()(IMAGES))
    assert later.checkpoint.step == 1 and later.checkpoint.about.protocol == "mine"
    assert set(later.checkpoint.about.all_datasets) == {"mine", *earlier.checkpoint.about.datasets}


def test_an_export_gives_the_network_its_shape_and_weights(fit, tmp_path):
    assert "Add --config" in fit("--init", RELEASED / "models/fas").err
    assert fit("--config", tiny.CONFIGS["fas"], "--init", RELEASED / "models/fas", *STILL).status == 0
    expected = TrainedRun.find(RELEASED / "runs/fas").model()(IMAGES)
    torch.testing.assert_close(TrainedRun.find(tmp_path / "run").model()(IMAGES), expected)


@pytest.mark.parametrize("saving", [0, 300], ids=["after a checkpoint", "before one"])
def test_a_stopped_run_keeps_its_start(fit, tmp_path, saving):
    line = (
        "--config",
        tiny.CONFIGS["fas"],
        "--init",
        RELEASED / "runs/fas",
        "--checkpoint_every_seconds",
        saving,
    )
    assert fit(*line).status == 0
    whole = last_checkpoint((tmp_path / "run").rename(tmp_path / "whole"))
    assert fit(*line, callbacks((Crash, {"step": 1}))).status == 1
    assert fit(*(line if saving == 0 else ()), "--trainer.callbacks=[]").status == 0
    resumed = last_checkpoint(tmp_path / "run")
    torch.testing.assert_close(resumed["state_dict"], whole["state_dict"], rtol=0, atol=0)
    assert resumed["livefair"]["started_from"] == whole["livefair"]["started_from"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--init", RELEASED / "runs/fas", "--model.ldc_blocks", 2], "--model.ldc_blocks follows from"),
        (["--init", RELEASED / "runs/fr", "--config", tiny.CONFIGS["fas"]], "is a recognition model"),
        (["--init", "nowhere"], "neither a run folder"),
        (["--init", RELEASED / "expected.json"], "expected.json"),
    ],
)
def test_a_start_that_cannot_work_is_refused(fit, tmp_path, options, cause):
    outcome = fit(*options)
    assert outcome.status == 1 and cause in outcome.err and not Run(tmp_path / "run").exists
