"""Starting PCT from trained weights, so that its embeddings equal theirs and its first steps keep them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import IdentityBatch
from modules.networks.iresnet import DEPTHS
from modules.networks.iresnet_files import load_iresnet_file, read_iresnet_file
from modules.networks.iresnet_norms import refit, unfolded
from modules.networks.iresnet_recompute import statistics_held
from modules.networks.pct import PCTNetwork
from modules.start import Start

IDENTITY_ARGUMENTS = ("backbone", "depths", "widths", "embedding_size", "image_size")
PCT_ARGUMENTS = ("method", "race_backbone", "race_depths", "ct_stages", "heads", "normalised_attention")
REFIT_BATCHES = 32
Total = Callable[[Tensor], Tensor]  # the sum over the devices


def arguments_of(start: Start) -> dict[str, Any]:
    """Those that the weights fix. An identity branch alone can start any method."""
    if start.kind == "file":
        found = read_iresnet_file(start.path)
        arguments = {name: getattr(found, name) for name in IDENTITY_ARGUMENTS if name != "backbone"}
        for name, depths in DEPTHS.items():
            if list(depths) == found.depths:
                arguments["backbone"] = name
        return arguments
    names = IDENTITY_ARGUMENTS + PCT_ARGUMENTS if start.part("network.race") else IDENTITY_ARGUMENTS
    return {name: start.arguments[name] for name in names if name in start.arguments}


def load_start(network: PCTNetwork, start: Start) -> list[nn.Module]:
    """Returns the stand-in norms. What `start` lacks stays new: a new cross transformer subtracts nothing."""
    if start.kind == "file":
        load_iresnet_file(network.identity, start.path)
        state = network.identity.state_dict(prefix="identity.")
    else:
        state = unfolded(start.part("network"), network)
        # The groups may be others now.
        state = {name: tensor for name, tensor in state.items() if not name.startswith("race_head.")}
        new = {
            name: tensor for name, tensor in network.state_dict().items() if not name.startswith("identity.")
        }
        start.load(network, new | state)
    counts = {name: tensor for name, tensor in state.items() if name.endswith(".num_batches_tracked")}
    return [network.get_submodule(name.rpartition(".")[0]) for name, count in counts.items() if count == 0]


@torch.no_grad()
def fit_to_data(
    network: PCTNetwork, centres: Tensor, stand_ins: Sequence[nn.Module], trainer: Trainer
) -> None:
    """Each device reads its share of one epoch, and all end with the same weights."""

    def batches() -> Iterator[IdentityBatch]:
        data = trainer.datamodule  # type: ignore[attr-defined]
        # A loader of our own: the trainer has begun to read from its one.
        loader: Any = data.train_dataloader() if data else trainer.train_dataloader
        return map(trainer.strategy.batch_to_device, loader)

    def total(tensor: Tensor) -> Tensor:
        return trainer.strategy.reduce(tensor, reduce_op="sum")

    # One context for each pass, since autocast would keep its copies of weights that change between them.
    if stand_ins:
        with trainer.precision_plugin.forward_context():
            _refit_norms(network, stand_ins, islice(batches(), REFIT_BATCHES), total)
    with trainer.precision_plugin.forward_context():
        _centre_on_means(network, centres, batches(), total)


def _refit_norms(
    network: PCTNetwork, norms: Sequence[nn.Module], batches: Iterable[IdentityBatch], total: Total
) -> None:
    moments: dict[nn.Module, list[Tensor]] = {norm: [] for norm in norms}

    def record(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].transpose(0, 1).flatten(1).double()
        moments[norm].append(
            torch.stack([torch.ones_like(values[:, 0]), values.mean(1), values.square().mean(1)])
        )

    with ExitStack() as undo:
        undo.callback(network.train)
        for norm in norms:
            undo.enter_context(norm.register_forward_pre_hook(record))
        for batch in batches:
            network.eval()(batch.images)
    for norm, seen in moments.items():
        count, sums, squares = total(torch.stack(seen).sum(0))
        refit(norm, sums / count, (squares / count - (sums / count).square()).clamp_min(0))


def _centre_on_means(
    network: PCTNetwork, centres: Tensor, batches: Iterable[IdentityBatch], total: Total
) -> None:
    """Random centres would drag the embeddings away. The means are training mode's, which the loss sees."""
    sums = torch.zeros_like(centres)
    with statistics_held(network):
        for batch in batches:
            embeddings, _ = network(batch.images)
            sums.index_put_((batch.identity,), F.normalize(embeddings), accumulate=True)
    sums = total(sums)
    centres.copy_(F.normalize(sums).where(sums.any(1, keepdim=True), centres))
