import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit

from datamodules.augmentation import Augmentation
from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_photo
from datamodules.training_set import Draws
from lightning_app.cli import main
from lightning_app.runs.config_files import layers_of
from lightning_app.runs.folder import Run
from lightning_app.runs.settings import Settings
from lightning_app.runs.trained import TrainedRun
from modules.metrics.pad import pad_metrics
from modules.networks.frozen_views import FrozenViews
from tests import tiny
from tests.faults.probes import Crash, callbacks
from tests.inference.exports import description

CONFIG = tiny.CONFIGS["fas"].with_name("tiny_own.yaml")
TINY_VIT = {"depth": 2, "embed_dim": 24, "num_heads": 2, "patch_size": 4}


def fit(root, folder, *overrides):
    return [str(word) for word in ("fit", "--config", CONFIG, "--root", root, "--resume", folder, *overrides)]


def network_of(folder):
    return TrainedRun.find(folder).model().network


def assert_same_head(folder, other):
    found, expected = network_of(folder), network_of(other)
    images = torch.tensor(
        np.stack([tiny.pattern(np.random.default_rng(n), "print" * (n % 2)) for n in range(6)])
    )
    assert expected(images).std() > 0.1
    torch.testing.assert_close(found(images), expected(images), atol=1e-3, rtol=0)


@pytest.fixture(scope="module")
def own_run(tiny_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "own"
    assert main(fit(tiny_root, folder)) == 0
    assert main(["test", str(folder), "--trainer.accelerator=cpu", "--trainer.precision=32-true"]) == 0
    return folder


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = FrozenViews("vit_tiny_patch16_224", False, 32, ["face", "wide"], [1, 2], TINY_VIT)
    network.weight.data.normal_()
    return network.eval()


def test_it_learns_and_its_threshold_stays_near_its_own(own_run):
    figures = Run(own_run).results.test_sets["msu_mfsd"]
    dev = pd.read_csv(Run(own_run).dev_scores)
    assert figures["auc"] > 95
    assert dev["subject"].nunique() == 2
    assert logit(figures["threshold"]) == pytest.approx(
        logit(pad_metrics(dev, dev)["threshold"]) * 2 / (2 + 9)
    )


def test_each_draw_meets_the_backbone_once_across_a_resume(
    livefair, own_run, tiny_root, tmp_path, monkeypatch
):
    seen, patches = [], FrozenViews.patches
    monkeypatch.setattr(FrozenViews, "patches", lambda self, x: seen.append(len(x)) or patches(self, x))
    crash = callbacks((Crash, {"step": 3}))
    assert livefair(*fit(tiny_root, tmp_path / "run", crash, "--checkpoint_every_seconds=0")).status
    assert livefair("fit", "--resume", tmp_path / "run", "--trainer.callbacks=[]").status == 0
    lost, dev = 16, len(TrainedRun.find(own_run).data().dev_set)
    assert sum(seen) == 6 * 16 + lost + dev
    assert_same_head(tmp_path / "run", own_run)


@pytest.mark.slow
def test_two_processes_fit_the_head_of_one(own_run, tiny_root, tmp_path):
    tiny.run_cli(*fit(tiny_root, tmp_path / "run", "--trainer.devices=2", "--data.batch_size=8"))
    assert_same_head(tmp_path / "run", own_run)


@pytest.mark.slow
def test_it_exports_predicts_reports_and_starts_another_run(livefair, own_run, tiny_root, tmp_path):
    model, face = tmp_path / "model", tmp_path / "face.png"
    write_photo(face, draw_face(0))
    assert livefair("export", own_run, "--out", model, "--int8").status == 0
    (predicted,) = json.loads(livefair("predict", model, face, "--json", "--precision", 32).out)
    (explained,) = json.loads(livefair("explain", own_run, face, "--out", tmp_path, "--json").out)["inputs"]
    assert predicted["score"] == pytest.approx(explained["score"], abs=1e-3)
    # `export` scores clips as `predict` decides them, and `test` by their mean, so their thresholds differ.
    of_dev = float(re.search(r"That is (\S+);", description(model)["threshold_source"])[1])
    assert logit(predicted["threshold"]) == pytest.approx(logit(of_dev) * 2 / (2 + 9), abs=5e-3)
    assert livefair("report", own_run, "--out", tmp_path / "report.html").status == 0
    assert "t-SNE" in (tmp_path / "report.html").read_text()
    tuned = ["--init", model, "--model.penalty=1e6", "--data.train=[replay_attack]", "--trainer.max_steps=1"]
    assert livefair(*fit(tiny_root, tmp_path / "tuned", *tuned)).status == 0
    torch.testing.assert_close(
        network_of(tmp_path / "tuned").weight, network_of(own_run).weight, atol=1e-3, rtol=0
    )


def test_the_face_view_sees_only_the_middle_half(network):
    images = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8)
    framed = torch.zeros_like(images)
    framed[:, 8:24, 8:24] = images[:, 8:24, 8:24]
    face, wide = (network.features(images) - network.features(framed)).view(2, -1).norm(dim=1)
    assert face < 1e-4 < 0.1 < wide


def test_exposure_barely_moves_a_score(network):
    images = 2 * torch.randint(128, (8, 16, 16, 3), dtype=torch.uint8).repeat_interleave(
        2, 1
    ).repeat_interleave(2, 2)
    scores = network(images)
    for changed in (images // 2, images // 2 + 120):
        assert (network(changed) - scores).abs().max() < 0.1 * scores.std()


def test_the_patches_evidence_adds_up_to_the_heads_output(network):
    images = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
    totals = torch.stack([network.patch_evidence(image).sum() for image in images])
    torch.testing.assert_close(totals, network.head(network.features(images)), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--model.blocks=[3]", "blocks, 1 to 2"),
        ("--model.views=[]", "face, wide or both"),
        ("--model.penalty=0", "above 0"),
        ("--data.threshold_anchor=-1", "0 or more"),
        ("--data.crop_margin=1.7", "--margin 1.7 --size 32, or with --for"),
        ("--data.crop_detector=yunet", "--detector yunet"),
    ],
)
def test_unusable_settings_are_refused(livefair, tiny_root, tmp_path, option, message):
    outcome = livefair(*fit(tiny_root, tmp_path / "run", option))
    assert outcome.status == 1 and message in outcome.err


def test_only_attacks_are_spoilt(tiny_root):
    def drawn(*options):
        data = Settings(*layers_of(["--config", str(CONFIG), f"--root={tiny_root}", *options])).build_data()
        return data.training_set[Draws(0, 0, 200)].images

    spoilt = drawn()
    changed = (spoilt != drawn("--data.attack_transforms=null")).flatten(1).any(dim=1).float()
    assert not changed[0::2].any()
    assert changed[1::2].mean() == pytest.approx(0.2, abs=0.1)
    assert torch.equal(spoilt, drawn())


def test_a_frame_edge_mirrors_borders_and_keeps_the_middle():
    edge = Augmentation([{"class_path": "datamodules.augmentation.FrameEdge", "init_args": {"p": 1}}])
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    results = [edge(image, np.random.default_rng(seed)) for seed in range(20)]
    assert all(np.array_equal(one[8:24, 8:24], image[8:24, 8:24]) for one in results)
    assert any(np.array_equal(one[0], one[2 * depth]) for one in results for depth in range(2, 8))


@pytest.mark.parametrize(
    ("subjects", "share"), [(["a"], 1 / 5), ([""], 1 / 5), (list("abcdefghijkl"), 3 / 4)]
)
def test_a_dev_set_moves_an_anchored_threshold_by_its_live_subjects_not_its_frames(subjects, share):
    rows = [
        (label, score, one) for one in subjects for label, score in [("live", 0.02), ("attack", 0.001)] * 50
    ]
    dev = pd.DataFrame(rows, columns=["label", "score", "subject"])
    figures = pad_metrics(dev, dev, anchor=4)
    assert logit(figures["threshold"]) == pytest.approx(share * (logit(0.02) + logit(0.001)) / 2)
    assert f"counts for {share:.0%}" in figures["threshold_source"]
