"""PCT from trained weights: ours and other makers'."""

import pytest
import torch
from lightning.pytorch import Callback, Trainer
from torch.nn import functional as F
from torch.utils.data import DataLoader

from lightning_app.runs.trained import TrainedRun
from modules.errors import ModelError
from modules.pct_fair_fr import PCTFairFR
from modules.start import Start
from tests import tiny
from tests.other_makers import makers_embeddings, makers_network
from tests.pct_models import TINY, identity_batch, tiny_pct
from tests.released.stored import RELEASED

pytestmark = pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning")


class BeforeTheFirstStep(Callback):
    """Keeps the model's embeddings in both modes, and its centres."""

    def __init__(self, images):
        self.images = images

    @torch.no_grad()
    def on_train_batch_start(self, trainer, model, *_):
        assert all(module.training for module in model.modules())
        self.centres, self.evaluated = model.centres.clone(), model.eval()(self.images)
        self.in_training = model.train()(self.images)


def first_step(start, batch, **settings):
    model = PCTFairFR(**TINY | settings | PCTFairFR.arguments_from(start))
    model.start_from(start)
    seen = BeforeTheFirstStep(batch.images)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    bare = {"accelerator": "cpu", "devices": 1, "enable_checkpointing": False, "limit_val_batches": 0}
    Trainer(max_steps=1, callbacks=[seen], **quiet, **bare).fit(
        model, DataLoader([batch] * 2, batch_size=None)
    )
    return seen


def settled(batch, **settings):
    """A model whose running statistics are the batch's."""
    model = tiny_pct(**settings)
    with torch.no_grad():
        for norm in model.modules():
            if hasattr(norm, "running_mean"):
                norm.momentum = 1.0
                norm.weight.uniform_(0.2, 1.5)
                norm.bias.normal_(std=0.3)
        model(batch.images)
    return model.eval()


@pytest.mark.parametrize("kind", ["run", "export"])
@pytest.mark.parametrize(
    "source",
    [
        {"method": "baseline"},
        {"method": "mtl"},
        {"ct_stages": [1, 3], "heads": 4},
        {"normalised_attention": False},
    ],
    ids=str,
)
def test_embeddings_equal_the_sources_and_training_mode_keeps_them(kind, source, tmp_path):
    batch = identity_batch(48)
    trained = settled(batch, **source)
    state = (trained if kind == "run" else trained.inference_network()).state_dict()
    seen = first_step(Start(tmp_path, kind, state, trained.hparams), batch, groups=5, widths=[4, 4, 4, 4])
    expected = trained(batch.images)
    torch.testing.assert_close(seen.evaluated, expected, atol=1e-4, rtol=0)
    assert F.cosine_similarity(seen.in_training, expected).min() > 0.97


@pytest.mark.parametrize("maker", ["arcface_torch", "AdaFace"])
def test_another_makers_file_starts_a_pct(maker, tmp_path):
    torch.save(makers_network(maker).state_dict(), tmp_path / "weights")
    batch = identity_batch(12, side=32)
    seen = first_step(Start(tmp_path / "weights", "file", {}, {}), batch)
    torch.testing.assert_close(seen.evaluated, makers_embeddings(maker, batch.images))


def test_centres_start_at_the_class_means(tmp_path):
    batch = identity_batch(12)
    trained = settled(batch, method="baseline")
    seen = first_step(Start(tmp_path, "run", trained.state_dict(), trained.hparams), batch, identities=7)
    embeddings = F.normalize(trained.train().network(batch.images)[0])
    means = torch.stack([embeddings[batch.identity == person].mean(0) for person in range(6)])
    torch.testing.assert_close(seen.centres[:6], F.normalize(means))
    assert seen.centres[6].any()  # a person who was not drawn


def test_weights_of_another_network_are_refused(tmp_path):
    with pytest.raises(ModelError, match="do not fit"):
        tiny_pct().start_from(Start(tmp_path, "run", {"network.linear.weight": torch.ones(2)}, {}))


def test_a_pct_trains_without_groups_if_its_race_loss_is_off():
    assert tiny_pct(groups=0, race_weight=0.0).network(identity_batch().images)[1].shape == (4, 1)


@pytest.fixture
def fine_tune(livefair, tiny_root, tmp_path):
    def run(name, source, *more):
        data = ("--data.root", tiny_root, "--data.train", "people", "--data.batch_size", 8)
        short = ("--data.images_per_step", 16, "--trainer.max_steps", 1, "--trainer.log_every_n_steps", 1)
        on_a_cpu = ("--trainer.accelerator", "cpu", "--trainer.precision", "32-true")
        start = ("--config", "fr_finetune.yaml", "--init", source, "--resume", tmp_path / name)
        assert livefair("fit", *start, *data, *short, *on_a_cpu, *more).status == 0
        return TrainedRun.find(tmp_path / name)

    return run


def test_fit_starts_alike_from_a_version_1_run_and_its_export(fine_tune):
    runs = [fine_tune(name, RELEASED / name / "fr") for name in ("runs", "models")]
    assert not any(run.model_arguments["normalised_attention"] for run in runs)
    source = TrainedRun.find(RELEASED / "runs/fr").model().network.identity.fc.weight
    for run in runs:
        torch.testing.assert_close(run.model().network.identity.fc.weight, source, atol=1e-3, rtol=0)


def test_fit_takes_the_sizes_from_a_file_and_resumes_without_it(fine_tune, livefair, tmp_path):
    torch.save({"state_dict": makers_network("AdaFace").state_dict()}, tmp_path / "adaface.ckpt")
    run = fine_tune("run", tmp_path / "adaface.ckpt")
    assert (run.model_arguments["depths"], run.image_size) == ([2, 1, 3, 1], 32)
    (tmp_path / "adaface.ckpt").unlink()
    assert livefair("fit", "--resume", tmp_path / "run", "--trainer.max_steps", 2).status == 0


@pytest.mark.slow
def test_two_devices_start_from_the_weights_that_one_does(fine_tune, tmp_path):
    still = ("--model.learning_rate", 0, "--model.race_learning_rate", 0)
    alone = fine_tune("one", RELEASED / "models/fr", *still).model()
    again = ("--config", tmp_path / "one/config.yaml", "--resume", tmp_path / "two")
    tiny.run_cli("fit", *again, "--trainer.devices", 2)
    shared = TrainedRun.find(tmp_path / "two").model()
    torch.testing.assert_close(
        dict(shared.named_parameters()), dict(alone.named_parameters()), atol=1e-4, rtol=0
    )
