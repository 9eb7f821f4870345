import json

import pytest

from tests import tiny
from tests.faults.probes import OverflowGradients, SpoilTerm, callbacks, last_checkpoint

HALF = ("--trainer.precision", "16-mixed")
both_models = pytest.mark.parametrize("task", ["fas", "fr"])


def is_finite(checkpoint):
    return all(tensor.isfinite().all() for tensor in checkpoint["state_dict"].values())


@pytest.mark.parametrize(("task", "term"), [("fas", "trip"), ("fr", "race")])
@pytest.mark.parametrize("precision", ["32-true", pytest.param("16-mixed", marks=pytest.mark.slow)])
def test_a_non_finite_term_is_named_and_the_last_good_checkpoint_kept(
    livefair, tiny_root, tmp_path, task, term, precision
):
    options = ("--checkpoint_every_seconds", 0, "--trainer.max_epochs", 20, "--trainer.precision", precision)
    spoil = callbacks((SpoilTerm, {"step": 2, "term": term}))
    outcome = livefair(*tiny.fit_arguments(task, tiny_root, tmp_path / "run", *options, spoil))
    assert outcome.status == 1
    assert f"The loss term {term} has not been finite" in outcome.err
    assert is_finite(last_checkpoint(tmp_path / "run"))


@both_models
@pytest.mark.parametrize("accelerator", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_fp16_with_clipping_and_accumulation_survives_a_first_step_overflow(
    livefair, tiny_root, tmp_path, task, accelerator
):
    probe = callbacks((OverflowGradients, {"first": 0, "last": 0, "log": tmp_path / "log.json"}))
    options = (
        "--trainer.gradient_clip_val",
        5,
        "--trainer.accumulate_grad_batches",
        2,
        "--trainer.max_epochs",
        5,
    )
    outcome = livefair(
        *tiny.fit_arguments(
            task, tiny_root, tmp_path / "run", *HALF, *options, probe, "--trainer.accelerator", accelerator
        )
    )
    assert outcome.status == 0, outcome.err
    batches = json.loads((tmp_path / "log.json").read_text())
    assert {batch["dtype"] for batch in batches} == {"torch.float16"}
    assert (batches[0]["scale"], batches[1]["scale"]) == (65536, 32768)
    assert batches[0]["weight"] == batches[1]["weight"] != batches[-1]["weight"]
    checkpoint = last_checkpoint(tmp_path / "run")
    assert is_finite(checkpoint)
    assert all(
        value.isfinite().all()
        for state in checkpoint["optimizer_states"][0]["state"].values()
        for value in state.values()
    )


@pytest.mark.slow
@both_models
def test_a_collapsed_fp16_scale_stops_the_run(livefair, tiny_root, tmp_path, task):
    probe = callbacks((OverflowGradients, {"first": 0, "last": 999, "log": tmp_path / "log.json"}))
    options = ("--trainer.max_epochs", 20, "--checkpoint_every_seconds", 0)
    outcome = livefair(*tiny.fit_arguments(task, tiny_root, tmp_path / "run", *HALF, *options, probe))
    assert "loss scale has collapsed" in outcome.err
    assert is_finite(last_checkpoint(tmp_path / "run"))
