"""The cost of inference for each of a study's variants."""

import torch

from lightning_app.runs.trained import TrainedRun
from lightning_app.studies.folder import read_record, update_record
from lightning_app.studies.plan import Plan
from lightning_app.training.hardware import native_precision
from modules.gpus import default_accelerator
from modules.networks.costs import Costs, network_costs


def study_costs(plan: Plan) -> dict[str, Costs]:
    """By variant. Each is measured once, when no cell runs beside it, and kept in the study's record."""
    known = read_record(plan.folder)["costs"]
    wanted = plan.shared["trainer"]["accelerator"]
    accelerator = "cpu" if wanted == "cpu" else default_accelerator()
    precision = plan.shared["trainer"]["precision"] or native_precision(accelerator)
    for cell in plan.cells:
        if cell.variant not in known and not cell.is_auxiliary and plan.finished(cell):
            trained = TrainedRun.find(cell.run.folder)
            network, side = trained.model().inference_network(), trained.image_size
            known[cell.variant] = network_costs(network, side, torch.device(accelerator), str(precision))
            update_record(plan.folder, costs=known)
    return {name: known[name] for name in plan.study.variants if name in known}
