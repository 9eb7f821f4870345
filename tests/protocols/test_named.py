import shutil
from importlib.resources import files
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import yaml

from datamodules.errors import DataError
from datamodules.protocols.named import PROTOCOLS, named_protocol
from datamodules.store import Store
from tests.liveness_data import write_protocol_stores

OULU, CASIA, REPLAY, MSU, SIW = (720, 2880), (150, 450), (140, 700), (70, 210), (1313, 3164)
OULU_DEV, REPLAY_DEV = (270, 1080), (60, 300)
# Live and attack samples: per training domain, its pool and its official dev set (None if a fifth of the
# pool is held out instead); then the test pool.
COUNTS = {
    "ICM-O": ([(REPLAY, REPLAY_DEV), (CASIA, None), (MSU, None)], OULU),
    "OCI-M": ([(OULU, OULU_DEV), (CASIA, None), (REPLAY, REPLAY_DEV)], MSU),
    "OMI-C": ([(OULU, OULU_DEV), (MSU, None), (REPLAY, REPLAY_DEV)], CASIA),
    "OCM-I": ([(OULU, OULU_DEV), (CASIA, None), (MSU, None)], REPLAY),
    "MI-C": ([(MSU, None), (REPLAY, REPLAY_DEV)], CASIA),
    "MI-O": ([(MSU, None), (REPLAY, REPLAY_DEV)], OULU),
    "OULU-1": ([((240, 960), (180, 720))], (120, 480)),
    "OULU-2": ([((360, 720), (270, 540))], (360, 720)),
    **{f"OULU-3-{fold}": ([((300, 1200), (225, 900))], (60, 240)) for fold in range(1, 7)},
    **{f"OULU-4-{fold}": ([((200, 400), (150, 300))], (20, 40)) for fold in range(1, 7)},
    "SiW-1": ([((714, 1702), None)], (599, 1462)),
    "SiW-2-1": ([((714, 1003), None)], (599, 300)),
    "SiW-2-2": ([((714, 1003), None)], (599, 300)),
    "SiW-2-3": ([((714, 1005), None)], (599, 298)),
    "SiW-2-4": ([((714, 1078), None)], (599, 250)),
    "SiW-3-1": ([((714, 339), None)], (599, 1148)),
    "SiW-3-2": ([((714, 1363), None)], (599, 314)),
    "OS-3DMAD": ([(OULU, OULU_DEV), (SIW, None)], (170, 85)),
    "OS-HKBU": ([(OULU, OULU_DEV), (SIW, None)], (504, 504)),
    "OS-3DMask": ([(OULU, OULU_DEV), (SIW, None)], (288, 864)),
}
PADISI = {"PADISI-funny-eye": ("01", 140), "PADISI-paper-glasses": ("08", 66)}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write_protocol_stores(tmp_path_factory.mktemp("whole"), size=1, whole=True)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_protocol_stores(tmp_path_factory.mktemp("tiny"), size=1)


def counts(*pools):
    labels = pd.concat([pool.rows["label"] for pool in pools])
    return (labels == "live").sum(), (labels == "attack").sum()


def pools(name, root):
    protocol = named_protocol(name)
    (test,) = protocol.test_pools(root).values()
    return *protocol.training_pools(root), test


def test_every_protocol_has_its_counts_checked():
    assert PROTOCOLS.keys() == COUNTS.keys() | PADISI.keys()


@pytest.mark.parametrize("name", COUNTS)
def test_counts(whole, name):
    trains, devs, test = pools(name, whole)
    assert counts(test) == COUNTS[name][1]
    for train, dev, (pool, official_dev) in zip(trains, devs, COUNTS[name][0], strict=True):
        if official_dev:
            assert (counts(train), counts(dev)) == (pool, official_dev)
        else:
            assert counts(train, dev) == pool
            assert train.rows["subject"].nunique() == 4 * dev.rows["subject"].nunique()


@pytest.mark.parametrize("name", PROTOCOLS)
def test_splits_share_no_subject(whole, tiny, name):
    for root in (whole, tiny):
        trains, devs, test = pools(name, root)
        assert {pool.store.name for pool in [*trains, test]} == set(PROTOCOLS[name].datasets)
        for a, b in combinations([*trains, *devs, test], 2):
            assert a.store.name != b.store.name or not set(a.rows["subject"]) & set(b.rows["subject"])


@pytest.mark.parametrize(
    ("name", "column", "seen", "unseen"),
    [
        ("OULU-1", "session", "12", "3"),
        ("OULU-2", "access", "124", "135"),
        ("OULU-3-2", "phone", "13456", "2"),
        ("OULU-4-6", "phone", "12345", "6"),
        ("SiW-2-2", "medium", "134", "2"),
    ],
)
def test_folds_hold_out_the_condition_they_are_named_for(tiny, name, column, seen, unseen):
    (train,), (dev,), test = pools(name, tiny)
    rows = [
        pool.rows if column == "access" else pool.rows.query("label == 'attack'")
        for pool in (train, dev, test)
    ]
    assert [set(part[column]) for part in rows] == [set(seen), set(seen), set(unseen)]


@pytest.mark.parametrize("name", PADISI)
def test_padisi_tests_every_partial_attack_and_half_of_the_live_stills(whole, name):
    (train,), (dev,), test = pools(name, whole)
    category, attacks = PADISI[name]
    assert set(train.rows["category"]) == {"", "02", "03", "04", "05", "07"}
    assert set(test.rows["category"]) == {"", category}
    assert counts(test) == (pytest.approx(1105 / 2, abs=4), attacks)
    assert counts(train, dev, test)[0] == 1105
    assert counts(train, dev)[1] > 0.8 * (56 + 71 + 27 + 232 + 33)


def test_siw_1_trains_on_the_first_60_frames_and_tests_on_all(tiny, monkeypatch):
    manifest = Store(tiny / "siw").manifest()
    late = manifest["medium"] == "4"
    frames = [np.array([60, 90, 120] if is_late else [20, 59, 60]) for is_late in late]
    monkeypatch.setattr(Store, "manifest", lambda store: manifest.assign(frames=frames, crops=3))
    (train,), _, test = pools("SiW-1", tiny)
    lost = late[train.rows.index]
    assert train.rows["crops"].tolist() == [0 if is_lost else 2 for is_lost in lost]
    assert train.rows["problem"].str.contains("first 60 frames").tolist() == lost.tolist()
    assert train.rows["first_crop"].equals(manifest["first_crop"][train.rows.index])
    assert set(test.rows["crops"]) == {3}


def test_the_hkbu_version_is_in_the_test_sets_name(tiny):
    assert list(named_protocol("os-hkbu").test_pools(tiny)) == ["hkbu_mars_V2"]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(DataError, match=r"no protocol 'ICM'.*ICM-O.*OULU-4-6.*--data\.train"):
        named_protocol("ICM")


def test_a_dataset_under_anothers_name_is_refused(tiny, tmp_path):
    shutil.copytree(tiny / "casia_fasd", tmp_path / "oulu_npu")
    with pytest.raises(DataError, match="holds casia_fasd, not oulu_npu"):
        named_protocol("ICM-O").test_pools(tmp_path)


def test_oulus_protocols_accept_no_substitute_for_its_dev_set(tiny, monkeypatch):
    manifest = Store(tiny / "oulu_npu").manifest()
    monkeypatch.setattr(Store, "manifest", lambda store: manifest.replace({"split": {"dev": "train"}}))
    with pytest.raises(DataError, match="OULU-1 dev pool of oulu_npu has no attack or live sample"):
        named_protocol("OULU-1").training_pools(tiny)


@pytest.mark.parametrize(
    ("config", "family"), [("oulu", "OULU-"), ("siw", "SiW-"), ("masks", "OS-"), ("padisi", "PADISI-")]
)
def test_each_family_has_a_config(config, family):
    content = yaml.safe_load((files("lightning_app") / f"configs/fas_{config}.yaml").read_text())
    assert named_protocol(content["data"]["init_args"]["protocol"]).name.startswith(family)
