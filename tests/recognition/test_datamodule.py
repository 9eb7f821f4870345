import pickle

import numpy as np
import pandas as pd
import pytest
import torch

from datamodules.errors import DataError
from datamodules.recognition import verification_set
from datamodules.recognition.datamodule import RecognitionDataModule
from datamodules.training_set import Draws
from modules.metrics.verification import verification_metrics
from tests.recognition_data import SIDE, write_people

OFFICIAL = pd.DataFrame(
    {
        "a": [0, 0, 4, 1, 8, 9],
        "b": [1, 4, 5, 5, 9, 12],
        "label": [1, 0, 1, 0, 1, 0],
        "fold": [1, 1, 2, 2, 1, 1],
    }
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_people(root / "own", {"north": 30, "south": 15}, faceless={(n, 3) for n in range(0, 45, 2)})
    write_people(root / "plain", {"": 10}, images=12)
    write_people(root / "few", {"": 3})
    write_people(root / "uneven", {"big": 8, "lone": 1}, first=100)
    write_people(root / "rfw", {"x": 2, "y": 2}, faceless={(46, 0)}, dataset="rfw", pairs=OFFICIAL, first=43)
    return root


@pytest.fixture
def data(root):
    def build(train="own", seed=0, **settings):
        module = RecognitionDataModule(str(root), train, image_size=SIDE, **settings)
        module.seed = seed
        return module

    return build


def shown(images):
    """Each image's person, its number, and whether it is mirrored."""
    return [(red, green, blue > 0) for red, green, blue in images[:, 0, 0].tolist()]


def epoch(module, number=0):
    return module.training_set[Draws(number, 0, len(module.training_set))]


def contents(scored):
    return shown(scored[list(range(len(scored)))].images)


def people(images):
    return {person for person, _, _ in images}


def test_training_dev_and_test_share_nobody_and_keep_the_groups_proportions(data):
    module = data(test="own")
    trained, dev = people(shown(epoch(module).images)), people(contents(module.dev_set))
    tested = people(contents(module.test_sets[0]))
    assert sorted([*trained, *dev, *tested]) == list(range(45))
    assert [(len(part), sum(n >= 30 for n in part)) for part in (trained, dev, tested)] == [
        (24, 8),
        (6, 2),
        (15, 5),
    ]
    assert module.training_subjects() == {"own": [f"p{n:03}" for n in sorted(trained)]}
    assert module.model_arguments() == {"identities": 24, "groups": 2, "image_size": SIDE}


def test_only_the_split_seed_moves_the_split(data):
    subjects = data(test="own").training_subjects()
    assert data(test="own", seed=5).training_subjects() == subjects
    assert data(test="own", split_seed=5).training_subjects() != subjects


def test_an_epoch_shows_every_face_once_with_its_labels(data):
    module = data()
    batch = epoch(module)
    images = shown(batch.images)
    names = module.training_subjects()["own"]
    expected = [(n, k) for n in range(45) for k in range(3 + n % 2) if f"p{n:03}" in names]
    assert sorted(image[:2] for image in images) == expected
    assert [names[n] for n in batch.identity] == [f"p{person:03}" for person, _, _ in images]
    assert [module.groups[n] for n in batch.group] == ["south" if n >= 30 else "north" for n, _, _ in images]
    assert 0.3 < np.mean([mirrored for _, _, mirrored in images]) < 0.7
    assert (batch.images.dtype, batch.identity.dtype, batch.group.dtype) == (
        torch.uint8,
        torch.int64,
        torch.int64,
    )


def test_a_draw_depends_only_on_seed_epoch_and_place(data):
    faces = data().training_set
    whole = shown(faces[Draws(1, 0, len(faces) + 9)].images)
    assert shown(faces[Draws(2, 0, 20)].images) != whole[:20]
    assert shown(data(seed=1).training_set[Draws(1, 0, 20)].images) != whole[:20]
    for copy in (faces, pickle.loads(pickle.dumps(faces)), data().training_set):
        assert shown(copy[Draws(1, len(faces) - 3, 12)].images) == whole[-12:]
        assert shown(copy[Draws(1, 7, 5)].images) == whole[7:12]


def test_data_without_groups(data):
    module = data("plain", test="plain")
    assert module.model_arguments()["groups"] == 0
    assert not epoch(module).group.any()
    scored = module.test_sets[0]
    columns = list(scored.score_table(np.eye(len(scored))))
    assert columns == ["label", "score", "fold", "subject", "subject_b", "sample", "sample_b"]


def test_the_dev_set_is_capped(data):
    assert len(data("plain", dev_fraction=0.8, max_dev_identities=3).dev_set) == 3 * 10


def test_equal_names_in_two_own_datasets_are_different_people(data):
    module = data(["own", "plain"])
    assert module.model_arguments()["identities"] == 55 - 11
    assert module.groups == ["north", "south", "unknown"]
    assert [f"p{n:03}" for n, _, _ in contents(module.dev_set)] == list(module.dev_set.faces["subject"])


def test_one_person_in_both_bupt_sets_is_one_class_and_in_one_split(tmp_path):
    names = ["bupt_balancedface", "bupt_globalface"]
    for first, name in zip((0, 5), names, strict=True):
        write_people(tmp_path / name, {"a": 15}, dataset=name, first=first)
    module = RecognitionDataModule(str(tmp_path), names, image_size=SIDE)
    assert module.model_arguments()["identities"] == 16
    assert not people(shown(epoch(module).images)) & people(contents(module.dev_set))


@pytest.mark.parametrize(("devices", "batches"), [(1, 8), (2, 4), (4, 2), (8, 1)])
def test_a_step_takes_256_images_on_any_device_count(data, devices, batches):
    assert data().accumulation(devices) == batches


@pytest.mark.parametrize(("devices", "cure"), [(3, 288), (16, 512)])
def test_a_step_that_does_not_divide_is_refused(data, devices, cure):
    with pytest.raises(DataError, match=f"images_per_step {cure}"):
        data().accumulation(devices)


def test_official_pairs_are_scored_from_one_embedding_per_image(data, monkeypatch):
    monkeypatch.setattr(verification_set, "PAIRS_PER_CHUNK", 2)
    [scored] = data().test_sets
    assert [image[:2] for image in contents(scored)] == [(43, 0), (43, 1), (44, 0), (44, 1), (45, 0), (45, 1)]
    outputs = np.random.default_rng(0).normal(size=(6, 5))
    table = scored.score_table(outputs)
    a, b = torch.tensor(outputs[[0, 0, 2, 1, 4]]), torch.tensor(outputs[[1, 2, 3, 3, 5]])
    np.testing.assert_allclose(table.pop("score"), torch.cosine_similarity(a, b), atol=1e-6)
    assert table.to_dict("list") == {
        "label": [1, 0, 1, 0, 1],
        "group": list("xxxxy"),
        "group_b": list("xxxxy"),
        "fold": [1, 1, 2, 2, 1],
        "subject": ["p043", "p043", "p044", "p043", "p045"],
        "subject_b": ["p043", "p044", "p044", "p044", "p045"],
        "sample": ["p043/0", "p043/0", "p044/0", "p043/1", "p045/0"],
        "sample_b": ["p043/1", "p044/0", "p044/1", "p044/1", "p045/1"],
    }


def test_lost_pairs_and_people_seen_in_training_are_reported(data):
    [scored] = data().test_sets
    assert scored.unscored == [{"sample": "p046/0", "label": "", "group": "y", "problem": "no face found"}]
    lost, overlap = scored.notes
    assert "1 of 6 pairs (0 genuine, 1 impostor)" in lost
    assert "2 of the identities" in overlap and "p043" not in overlap


def test_all_pairs_of_the_held_out_people(data):
    [scored] = data(test="own", pairs_per_group=None).test_sets
    assert len(scored) + len(scored.unscored) == 15 * 4
    assert f"{len(scored.unscored)} of 60 images have no face" in " ".join(scored.notes)
    assert "training data" not in " ".join(scored.notes)
    table = scored.score_table(np.eye(45)[[person for person, _, _ in contents(scored)]])
    assert len(table) == len(scored) * (len(scored) - 1) // 2
    assert (table["score"] == table["label"]).all()


def test_a_group_of_one_gets_a_reason_instead_of_a_figure(data):
    [scored] = data(test="uneven").test_sets
    assert "big has 8, lone has 1" in " ".join(scored.notes)
    metrics = verification_metrics(scored.score_table(np.eye(200)[[n for n, _, _ in contents(scored)]]))
    assert (metrics["groups"]["big"]["accuracy"], metrics["groups"]["lone"]["accuracy"]) == (100, None)
    assert "no impostor pairs" in metrics["unsupported"]["groups.lone.accuracy"]


def test_fitting_needs_no_test_set_and_testing_names_what_is_missing(tmp_path):
    write_people(tmp_path / "own", {"": 5})
    for test, message in [(None, "None of rfw, bfw, lfw"), ("bfw", "livefair prepare bfw")]:
        module = RecognitionDataModule(str(tmp_path), "own", test)
        assert (len(module.training_set), len(module.dev_set)) == (12, 8)
        with pytest.raises(DataError, match=message):
            _ = module.test_sets


def test_a_test_set_without_genuine_pairs_is_refused(tmp_path):
    write_people(tmp_path / "own", {"": 5})
    write_people(tmp_path / "singles", {"": 5}, images=1)
    with pytest.raises(DataError, match="singles has no genuine pair"):
        _ = RecognitionDataModule(str(tmp_path), "own", "singles").test_sets


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": "rfw"}, "is a test set"),
        ({"train": "few"}, "Only 3 identities"),
        ({"train": "few", "test": "few", "test_fraction": 0.99}, "Only 0 identities"),
        ({"train": "bupt_balancedface"}, "livefair prepare bupt_balancedface"),
        ({"train": []}, "--data.train must"),
        ({"test_fraction": 1}, "--data.test_fraction must"),
        ({"batch_size": 0}, "--data.batch_size must"),
    ],
)
def test_unusable_settings_are_named(data, settings, message):
    with pytest.raises(DataError, match=message):
        data(**settings).model_arguments()
