import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_video
from lightning_app.explanations.sheets import write_sheet
from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from modules.explanation import Panel, Sheet
from modules.ldcformer_fas import LDCformerFAS
from modules.networks.grad_cam import grad_cams
from tests import tiny

SMALL_CNN = {"layers": [1, 1, 1, 1], "channels": [16, 16, 16, 16], "output_stride": 16}


def model_of(folder):
    return TrainedRun.find(folder).model()


@pytest.fixture
def faces():
    rng = np.random.default_rng(0)
    return tiny.pattern(rng), tiny.pattern(rng, "print")


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    (folder / "more").mkdir(parents=True)
    Image.fromarray(draw_face(1)).save(folder / "$a_1$.png")
    write_video(folder / "more" / "$a_1$.avi", [draw_face(2)] * 3, "mjpeg")
    Image.new("RGB", (64, 64)).save(folder / "blank.png")
    (folder / "broken.jpg").write_text("not an image")
    return folder


def test_each_input_gets_a_picture_or_a_reason(livefair, fas_run, photos):
    for _ in range(2):  # the second time, its own pictures lie among the inputs
        outcome = livefair("explain", fas_run, photos, "gone.png", "--out", photos, "--json")
    result = json.loads(outcome.out)
    problems = [(one["problem"] or "")[:7] for one in result["inputs"]]
    assert outcome.status == 0 and problems == ["", "no face", "unreada", "", "no such"]
    pictures = {one["picture"] for one in result["inputs"] if one["picture"]} | {result["mixed"]}
    assert len(pictures) == 3 and all(np.asarray(Image.open(path)).std() > 10 for path in pictures)
    assert livefair("explain", fas_run, photos / "blank.png", "--out", photos).status == 1
    assert "neither a run" in livefair("explain", photos, photos).err


def test_pct_shows_each_stage_and_no_race(livefair, fr_run, photos, tmp_path, faces):
    outcome = livefair("explain", Run(fr_run).checkpoint, photos / "$a_1$.png", "--out", tmp_path, "--json")
    picture = str(tmp_path / "$a_1$.explained.png")
    expected = {"input": str(photos / "$a_1$.png"), "picture": picture, "problem": None}
    assert json.loads(outcome.out) == {"inputs": [expected], "mixed": None}
    [drawn] = model_of(fr_run).explanation(faces[0]).rows
    assert [(panel.title[:7], len(panel.heat)) for panel in drawn] == [
        (f"Stage {n}", 32 >> n) for n in (1, 2, 3, 4)
    ]


def test_the_vit_maps_equal_grad_cam_written_plainly(fas_run, faces):
    network, seen = model_of(fas_run).network, []
    maps = grad_cams(network, faces[1])
    network.backbone.blocks[-1].norm1.register_forward_hook(lambda _, __, tokens: seen.append(tokens))
    logits = network.classifier(network.encode(torch.tensor(faces[1])[None])[0])[0]
    for label, found in zip((1, 0), maps, strict=True):
        [gradient] = torch.autograd.grad(logits[label], seen, retain_graph=True)
        plain = (seen[0][0, 1:] @ gradient[0, 1:].mean(0)).relu().detach().view(1, 1, 4, 4)
        plain = functional.interpolate(plain, 32, mode="bilinear")[0, 0]
        assert found == pytest.approx(
            ((plain - plain.min()) / (plain.max() - plain.min() + 1e-7)).numpy(), abs=0.02
        )
    assert maps.max() > 0.9


def test_the_panels_hold_the_maps_that_training_uses(fas_run, faces):
    model, batch = model_of(fas_run), torch.tensor(faces[0])[None]
    heat = {panel.title: panel.heat for panel in model.explanation(faces[0]).rows[0]}
    live, spoof = model.estimators(model.network.encode(batch)[1])[0].detach().numpy()
    assert np.allclose(heat["LE: live"], live) and np.allclose(heat["SE: attack"], spoof)
    for label, name in enumerate(["attack", "live"]):
        target = model.auxiliary.activation_maps(
            model.auxiliary.classify(batch)[1], torch.tensor([label]), (32, 32)
        )
        assert np.allclose(heat[f"Auxiliary net: {name}"], target[0], atol=1e-3)


def test_a_cnn_trained_on_l_ls_alone_has_only_grad_cam(faces):
    off = dict.fromkeys(["dual_weight", "sc_weight", "trip_weight", "tran_weight"], 0)
    model = LDCformerFAS("resnet18", SMALL_CNN, pretrained=False, ldc_blocks=0, image_size=32, **off).eval()
    [drawn] = model.explanation(faces[0]).rows
    assert [(panel.title[:8], panel.heat.shape) for panel in drawn] == [("Grad-CAM", (32, 32))] * 2


def test_a_mixed_image_holds_pixels_of_both_faces_and_no_others(fas_run, faces):
    [drawn] = model_of(fas_run).joint_explanation(faces).rows
    for mixed, own, other in [(drawn[2].image, *faces), (drawn[5].image, *faces[::-1])]:
        kept, taken = (mixed == own).all(2), (mixed == other).all(2)
        assert (kept | taken).all() and not kept.all() and not taken.all()


def test_a_map_is_drawn_the_right_way_up(tmp_path):
    top_right = np.array([[0, 1], [0, 0]])
    write_sheet(tmp_path / "a.png", Sheet([[Panel("", np.zeros((32, 32, 3), np.uint8), top_right)]], ""))
    grey = np.asarray(Image.open(tmp_path / "a.png").convert("L"))
    rows, columns = np.nonzero(grey < 200)
    panel = grey[rows.min() : rows.max(), columns.min() : columns.max()]
    assert panel[10, -10] > 100 > max(panel[10, 10], panel[-10, 10], panel[-10, -10])
