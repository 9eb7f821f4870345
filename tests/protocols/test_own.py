import shutil
from hashlib import sha256
from itertools import product
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import DataError
from datamodules.liveness.datamodule import LivenessDataModule
from datamodules.protocols.own import own_protocol
from datamodules.protocols.selection import Pool
from datamodules.protocols.subjects import hold_out
from datamodules.sources.naming import labelled
from tests.liveness_data import store_records, write_protocol_stores

BOTH = ("", "print")


def own_store(folder, people, attacks=BOTH, clip=None, faceless=()):
    """`people` are (subject, split) pairs."""
    records = [
        labelled(f"{n}{attack}", None, subject, attack, split=split, tags=clip and {"clip": clip})
        for (n, (subject, split)), attack in product(enumerate(people), attacks)
    ]
    store_records(folder, "liveness_folder", records, faceless=faceless)


def subjects(pools):
    return ["".join(sorted(set(pool.rows["subject"]))) for pool in pools]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = write_protocol_stores(tmp_path_factory.mktemp("data"), ["replay_attack"], size=2)
    own_store(root / "ten", product("abcdefghij", [""]), faceless={"0"})
    own_store(root / "one", [("z", "")])
    own_store(root / "other", [("y", "")])
    own_store(root / "split", [("a", "train"), ("b", "dev"), ("c", "test")], clip="take 1")
    own_store(root / "leaky", [("a", "train"), ("b", "dev"), ("a", "test")])
    own_store(root / "one_clip", [("", "train"), ("", "dev")], clip="take 1")
    own_store(root / "nameless", [("", ""), ("", "")])
    own_store(root / "live", [("a", ""), ("b", "")], attacks=[""])
    own_store(root / "faceless", [("a", "")], faceless={"0print"})
    (root / "alias").symlink_to(root / "ten")
    shutil.copytree(root / "replay_attack", root / "copy")
    return root


def test_dev_is_a_fixed_fifth_of_the_subjects_and_faceless_samples_stay(root):
    protocol = own_protocol(["ten"], None, [])
    train, dev = protocol.training_pools(root)
    assert (subjects(train), subjects(dev)) == (["abcefghi"], ["dj"])  # d and j have the lowest SHA-256
    assert (train[0].rows["crops"] == 0).sum() == 1
    assert (protocol.name, protocol.test_pools(root)) == ("ten", {})


def test_datasets_that_cannot_be_divided_stay_whole(root):
    for names in (["one", "other", "nameless"], ["nameless", "other", "one"]):
        train, dev = own_protocol(names, None, []).training_pools(root)
        assert [pool.store.name for pool in dev] == [
            min(names, key=lambda name: sha256(name.encode()).digest())
        ]
        assert sorted(pool.store.name for pool in [*train, *dev]) == sorted(names)
    beside_others = own_protocol(["ten", "one"], None, []).training_pools(root)
    assert list(map(subjects, beside_others)) == [["abcefghi", "z"], ["dj"]]


def test_named_dev_and_test_sets_are_used_whole(root):
    protocol = own_protocol(["ten", "ten"], ["one"], ["split"])
    assert list(map(subjects, protocol.training_pools(root))) == [["abcdefghij"], ["z"]]
    assert subjects(protocol.test_pools(root).values()) == ["abc"]
    assert (protocol.name, protocol.datasets) == ("ten-to-split", ["ten", "one", "split"])


@pytest.mark.parametrize("dataset", ["split", "replay_attack"])
def test_a_dataset_in_several_roles_uses_its_splits(root, dataset):
    protocol = own_protocol([dataset], None, [dataset])
    (train,), (dev,) = protocol.training_pools(root)
    pools = [train, dev, protocol.test_pools(root)[dataset]]
    assert [set(pool.rows["split"]) for pool in pools] == [{"train"}, {"dev"}, {"test"}]


def test_a_benchmarks_test_half_is_trained_on_but_a_users_is_not(root):
    trains, _ = own_protocol(["replay_attack", "split"], None, []).training_pools(root)
    assert [set(pool.rows["split"]) for pool in trains] == [{"train", "test"}, {"train"}]


def test_training_does_not_need_the_test_set(root):
    protocol = own_protocol(["ten"], None, ["later"])
    assert subjects(protocol.training_pools(root)[1]) == ["dj"]
    with pytest.raises(DataError, match="--name later"):
        protocol.test_pools(root)


@pytest.mark.parametrize(
    ("train", "dev", "test", "message"),
    [
        ([], None, [], "--data.train"),
        (["ten"], None, ["ten"], "ten is named for both training and test"),
        (["ten"], ["one"], ["one"], "one is named for both dev and test"),
        (["ten"], None, ["alias"], "test data of alias .* data of ten"),
        (["ten"], ["alias"], [], "dev data of alias .* training data of ten"),
        (["replay_attack"], None, ["copy"], "test data of copy .* of replay_attack"),
        (["leaky"], None, ["leaky"], "test data of leaky .'2', '2print'.* training data of leaky .'0'"),
        (["one_clip"], None, [], "dev data of one_clip .* same pictures or people"),
        (["one"], None, [], "one has no dev split and too few subjects.*--data.dev"),
        (["ten", "one"], ["one"], [], "one has no dev split and too few subjects"),
        (["nameless"], None, [], "nameless .* 4 of its samples have no subject.*--data.dev"),
        (["ten", "live"], None, [], "training pool of live has no attack sample"),
        (["faceless"], ["one"], [], "training pool of faceless has no attack sample with a face"),
        (["ten"], ["live"], [], "dev pool of live has no attack sample"),
        (["ten"], None, ["live"], "test pool of live has no attack sample"),
    ],
)
def test_refusals_come_before_training(root, train, dev, test, message):
    with pytest.raises(DataError, match=message):
        LivenessDataModule(str(root), train=train, dev=dev, test=test).check_prepared()


@given(st.lists(st.sampled_from([["live"], ["attack"], ["live", "attack"]]), min_size=2, max_size=8))
def test_holding_out_succeeds_whenever_some_division_has_both_classes_on_both_sides(people):
    samples = [(f"s{n}", label, 1) for n, labels in enumerate(people) for label in labels]
    pool = Pool(SimpleNamespace(name="own"), pd.DataFrame(samples, columns=["subject", "label", "crops"]))
    possible = any(
        len({(side, label) for side, labels in zip(sides, people, strict=True) for label in labels}) == 4
        for sides in product([0, 1], repeat=len(people))
    )
    if not possible:
        with pytest.raises(DataError, match="too few subjects"):
            hold_out(pool)
        return
    (_, train), (_, dev) = hold_out(pool)
    assert set(train["label"]) == set(dev["label"]) == {"live", "attack"}
    assert not set(train["subject"]) & set(dev["subject"])
    assert len(train) + len(dev) == len(samples)
    assert hold_out(Pool(pool.store, pool.rows[::-1]))[1].rows[::-1].equals(dev)
