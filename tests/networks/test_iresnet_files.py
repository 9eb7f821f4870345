import argparse
import json
from pathlib import Path

import pytest
import torch
from lightning.fabric.utilities.data import AttributeDict
from lightning.pytorch.callbacks import ModelCheckpoint

from modules.errors import ModelError
from modules.networks.iresnet_files import read_iresnet_file
from tests import other_makers
from tests.other_makers import makers_embeddings, makers_network
from tests.pct_models import identity_batch, tiny_pct

SIZES = {
    name.lower(): getattr(other_makers, name) for name in ("DEPTHS", "WIDTHS", "IMAGE_SIZE", "EMBEDDING_SIZE")
}


def prefixed(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


def with_head(state):
    return {"state_dict": prefixed("model.", state) | {"head.kernel": torch.ones(12, 5)}}


def from_lightning(state):
    settings = AttributeDict(arch="ir_18", parsed=argparse.Namespace(lr=0.1))
    return with_head(state) | {"hyper_parameters": settings, "callbacks": {ModelCheckpoint: {"best": 0.9}}}


LAYOUTS = {
    "bare": lambda state: state,
    "data parallel": lambda state: prefixed("module.", state),
    "compiled": lambda state: prefixed("module._orig_mod.", state),
    "with optimiser": lambda state: {"epoch": 3, "state_dict_backbone": state, "state_optimizer": {}},
    "with head": with_head,
    "from Lightning": from_lightning,
    "no counters": lambda state: {name: x for name, x in state.items() if "num_batches" not in name},
}


@pytest.mark.parametrize("maker", ["arcface_torch", "AdaFace"])
@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_tells_its_sizes_and_gives_its_makers_embeddings(maker, zipped, layout, tmp_path):
    path, images = tmp_path / "weights.pth", identity_batch(side=32).images
    torch.save(
        LAYOUTS[layout](makers_network(maker).state_dict()), path, _use_new_zipfile_serialization=zipped
    )
    found = read_iresnet_file(path)
    assert {name: getattr(found, name) for name in ("maker", *SIZES)} == {"maker": maker, **SIZES}
    model = tiny_pct(method="baseline", initial_weights=str(path), **SIZES).eval()
    torch.testing.assert_close(model(images), makers_embeddings(maker, images))


def test_initial_weights_of_other_sizes_name_the_settings_that_fit(tmp_path):
    torch.save(makers_network("AdaFace").half().state_dict(), tmp_path / "weights.pth")
    with pytest.raises(ModelError, match=r"does not fit.*depths \[2, 1, 3, 1\], widths \[4, 6, 8, 10\]"):
        tiny_pct(initial_weights=str(tmp_path / "weights.pth"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"layer2.0.se.weight": torch.ones(2)}, "layer2.0.se.weight is missing, extra"),
        ({"layer3.1.bn2.bias": None}, "layer3.1.bn2.bias is missing"),
        ({"fc.weight": torch.ones(3)}, "its layers are others"),
        ({"layer4.0.conv1.weight": None}, "its layers are others"),
        ({"features.running_mean": None}, "no arcface_torch or AdaFace backbone"),
        ({"prelu.weight": torch.full([4], torch.nan)}, "not finite"),
    ],
)
def test_other_networks_are_refused(change, cause, tmp_path):
    torch.save(makers_network("arcface_torch").state_dict() | change, tmp_path / "weights.pth")
    with pytest.raises(ModelError, match=cause):
        read_iresnet_file(tmp_path / "weights.pth")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("zipped", [True, False])
def test_unusable_files_are_refused_and_run_no_code(zipped, tmp_path):
    state = makers_network("arcface_torch").state_dict()
    for name, content in {
        "code": state | {"x": Touches(tmp_path / "ran")},
        "list": [1],
        "cut": state,
    }.items():
        torch.save(content, tmp_path / name, _use_new_zipfile_serialization=zipped)
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:-500])
    (tmp_path / "empty").touch()
    (tmp_path / "page").write_text("<html>Sign in to download</html>")
    causes = {"code": "more than tensors", "list": "not a checkpoint", "none": "does not exist"}
    for name, cause in (causes | dict.fromkeys(("cut", "empty", "page"), "damaged")).items():
        with pytest.raises(ModelError, match=cause):
            read_iresnet_file(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["checkpoint_gpu_0.pt", "legacy_format.pth", "module_prefix.pth"])
def test_saved_files_read_as_the_plain_one(name, real_data):
    plain, found = (read_iresnet_file(real_data / "inputs/weights" / file) for file in ("plain.pth", name))
    assert (found.depths, found.widths, found.image_size, found.embedding_size) == ([1] * 4, [4] * 4, 112, 16)
    torch.testing.assert_close(found.state, plain.state, rtol=0, atol=0)


@pytest.mark.parametrize("listing", ["arcface_torch_r18", "adaface_ir18"])
def test_the_makers_own_tensor_names_are_an_iresnet18(listing, real_data, tmp_path):
    rows = (line.split("\t") for line in (real_data / f"models/{listing}.tsv").read_text().splitlines())
    torch.save({name: torch.ones(()).expand(json.loads(shape)) for name, shape in rows}, tmp_path / "weights")
    found = read_iresnet_file(tmp_path / "weights")
    assert (found.depths, found.widths) == ([2, 2, 2, 2], [64, 128, 256, 512])
    assert (found.image_size, found.embedding_size) == (112, 512)
