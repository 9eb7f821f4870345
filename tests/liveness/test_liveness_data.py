from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from datamodules.augmentation import Augmentation
from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationBatches
from datamodules.faces.crop_settings import CropSettings
from datamodules.liveness.augmentation import MILD_CHANGES
from datamodules.liveness.datamodule import LivenessDataModule
from datamodules.sources.records import Record
from datamodules.store_writer import write_store
from datamodules.training_set import Draws, TrainingBatches
from tests import tiny

FAMILIES = {"a": ("print", "replay"), "b": ("print", "replay"), "c": ("mask",)}


@pytest.fixture(scope="module")
def coded_root(tmp_path_factory):
    """Each crop's colour is (domain, video, frame); video 0 has many more frames than the others."""
    root = tmp_path_factory.mktemp("coded")
    for domain, (name, attacks) in enumerate(FAMILIES.items()):
        kinds = [kind for _ in range(5) for kind in ("", *attacks)]
        samples = [
            (
                Record(
                    f"{video}.avi", None, str(video // (1 + len(attacks))), "attack" if kind else "live", kind
                ),
                [
                    np.full((32, 32, 3), (domain, video, frame), np.uint8)
                    for frame in range(2 if video else 40)
                ],
            )
            for video, kind in enumerate(kinds)
        ]
        write_store(root / name, "liveness_folder", tiny.BOX, samples)
    return root


def data(root, train, **options):
    return LivenessDataModule(str(root), train=train, image_size=32, **options)


@pytest.mark.parametrize("train", [["a"], ["a", "b"], ["a", "b", "c"]])
def test_batches_hold_same_domain_pairs_and_positives_for_every_family(coded_root, train):
    pairs = data(coded_root, train, augment=False).training_set
    for step in range(6):
        batch = pairs[Draws(step // 2, 18 * (step % 2), 18)]
        domains = batch.images[:, 0, 0, 0]
        assert torch.equal(domains[0::2], domains[1::2])
        assert len(domains.unique()) == len(train)
        assert not batch.family[0::2].any()
        counts = Counter(batch.family[1::2].tolist())
        assert set(counts) == set(range(1, len(pairs.families) + 1))
        assert min(counts.values()) >= 2
        for (domain, video, _), family in zip(batch.images[:, 0, 0].tolist(), batch.family, strict=True):
            kinds = ("", *FAMILIES[train[domain]])
            assert ["", *pairs.families][family] == kinds[video % len(kinds)]


def test_a_draw_picks_a_video_and_then_a_frame(coded_root):
    module = data(coded_root, ["a"], dev=["b"], augment=False)
    assert len(module.training_set) == 15
    live = module.training_set[Draws(0, 0, 1000)].images[0::2, 0, 0]
    assert (live[:, 1] == 0).float().mean() == pytest.approx(1 / 5, abs=0.06)
    assert len(live[live[:, 1] == 0, 2].unique()) > 25


def test_a_draw_depends_on_seed_epoch_and_place_alone(tiny_root):
    def drawn(draws, seed=0):
        module = LivenessDataModule(str(tiny_root), image_size=32)
        module.seed = seed
        return module.training_set[draws]

    whole, second_rank = drawn(Draws(1, 0, 12)), drawn(Draws(1, 6, 6))
    for joined, part in zip(whole, second_rank, strict=True):
        assert torch.equal(joined[6:], part)
    assert len(whole.noise[:, 0, 0].unique()) == 12
    for other in (drawn(Draws(2, 0, 12)), drawn(Draws(1, 0, 12), seed=1)):
        assert not torch.equal(whole.images, other.images)
        assert not torch.equal(whole.noise, other.noise)


def test_augmentation_steps_fire_independently():
    augment, image = Augmentation(MILD_CHANGES), np.full((32, 32, 3), 100, np.uint8)
    image[:, :16] = 150
    outcomes = Counter()
    for seed in range(200):
        left, right = augment(image, np.random.default_rng(seed))[16, [8, 24]].astype(int)
        outcomes[left[0] < right[0], len(set(left)) > 1] += 1  # flipped, tinted
    assert len(outcomes) == 4
    assert min(outcomes.values()) > 25


@given(st.integers(1, 9), st.integers(1, 5), st.integers(1, 8), st.integers(0, 9))
def test_ranks_share_out_each_remaining_draw_once(steps, size, world, finished):
    ranks = [TrainingBatches(steps, size, rank, world, lambda: (3, finished)) for rank in range(world)]
    draws = sorted(start + n for rank in ranks for _, start, count in rank for n in range(count))
    assert draws == list(range(finished * size * world, steps * size * world))


@given(st.integers(1, 99), st.integers(1, 9), st.integers(1, 8))
def test_ranks_get_equally_many_evaluation_batches_cut_as_for_one_process(size, batch_size, world):
    ranks = [list(EvaluationBatches(size, batch_size, rank, world)) for rank in range(world)]
    alone = list(EvaluationBatches(size, batch_size, 0, 1))
    assert [n for batch in alone for n in batch] == list(range(size))
    assert len({len(batches) for batches in ranks}) == 1
    assert {tuple(batch) for batches in ranks for batch in batches} - {(0,)} == set(map(tuple, alone)) - {
        (0,)
    }


def test_video_scores_are_their_frames_means(coded_root):
    scored = data(coded_root, ["b"], test=["a"]).test_sets[0]
    frame_numbers = scored[list(range(len(scored)))].images[:, 0, 0, 2].double().numpy()
    assert scored.score_table(frame_numbers)["score"].tolist() == [19.5] + [0.5] * 14
    by_frame = data(coded_root, ["b"], test=["a"], score_by="frame").test_sets[0].score_table(frame_numbers)
    assert by_frame["frame"].tolist() == by_frame["score"].tolist()


def test_stores_with_different_crops_are_refused(tmp_path):
    tiny.write_liveness(tmp_path / "a")
    face = np.zeros((32, 32, 3), np.uint8)
    write_store(
        tmp_path / "b", "liveness_folder", CropSettings("box", 32, 0.5), [(Record("x", None, "1"), [face])]
    )
    with pytest.raises(DataError, match="cropped differently"):
        data(tmp_path, ["a"], test=["b"]).check_prepared()
