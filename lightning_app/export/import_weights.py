"""Importing arcface_torch's or AdaFace's weights, which show all that there is to know."""

from pathlib import Path

import torch

from lightning_app.errors import CommandError
from lightning_app.export.import_options import WrittenNetwork, trial_faces
from lightning_app.export.network_files import write_network_files
from lightning_app.runs.records import KEY
from modules.checkpoint_file import read_checkpoint_file
from modules.networks.iresnet_embedder import IResNetEmbedder
from modules.networks.iresnet_files import read_iresnet_file


def write_iresnet(path: Path, folder: Path) -> WrittenNetwork:
    if KEY in read_checkpoint_file(path):  # it holds an IResNet too, but only as one branch
        raise CommandError(f"{path} is a checkpoint of livefair's own. Use `livefair export`.")
    found = read_iresnet_file(path)
    sizes = {name: getattr(found, name) for name in ("depths", "widths", "image_size", "embedding_size")}
    network = IResNetEmbedder(**sizes, state=found.state)
    write_network_files(network, found.image_size, folder)
    outputs = network(torch.tensor(trial_faces(found.image_size))).numpy()
    settings = {
        "Network": f"{found.maker}'s IResNet, with {sum(found.depths)} blocks",
        "Output": f"an embedding of {found.embedding_size} values",
    }
    return WrittenNetwork("recognition", found.image_size, settings, outputs, architecture=sizes)
