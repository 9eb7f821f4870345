import json
import shutil

import pytest

from datamodules.errors import DataError
from datamodules.sources.identity_folder import read
from tests.recognition_downloads import prepared, save


def listed(folder, *paths, labels=None):
    for path in paths:
        save(folder / path, "")
    if labels:
        save(folder / "labels.csv", labels)
    listing = read(folder)
    return [(record.sample, record.subject, record.group) for record in listing.records], listing


@pytest.mark.parametrize("wrapper", ["", "export/faces/"])
def test_identity_folders(tmp_path, wrapper):
    paths = ["ann/1.JPG", "ann/2.png", "bo/1.jpg", "bo/.DS_Store", "__MACOSX/bo/1.jpg", "cover.jpg"]
    records, listing = listed(tmp_path, *(wrapper + path for path in paths))
    assert records == [("ann/1.JPG", "ann", ""), ("ann/2.png", "ann", ""), ("bo/1.jpg", "bo", "")]
    assert [skipped.path for skipped in listing.skipped] == [f"{wrapper}cover.jpg"]
    assert all(record.media.path.is_file() for record in listing.records)


def test_group_folders_keep_equal_names_apart(tmp_path):
    records, listing = listed(tmp_path, "all/a/1/x.jpg", "all/a/2/x.jpg", "all/b/1/x.jpg")
    assert records == [("a/1/x.jpg", "a/1", "a"), ("a/2/x.jpg", "2", "a"), ("b/1/x.jpg", "b/1", "b")]
    assert "2 groups" in listing.notes[0] and "different people" in listing.notes[1]


def test_a_table_wins_over_the_folders(tmp_path):
    rows = ["x/2.jpg;007;north", "x/1.jpg;007;", "x/3.jpg;7;NORTH", "x/4.jpg;;", "x/5.jpg;8;", "gone.jpg;9;"]
    labels = "\r\n".join(["Our people", "Path;Identity;Group", *rows])
    records, listing = listed(tmp_path, *(f"x/{n}.jpg" for n in range(1, 6)), labels=labels)
    assert [record[1:] for record in records] == [
        ("007", "north"),
        ("007", "north"),
        ("7", "north"),
        ("8", ""),
    ]
    assert sorted(skipped.path for skipped in listing.skipped) == ["gone.jpg", "x/4.jpg"]
    assert "1 identities have no group" in listing.notes[0]


def test_spellings_of_one_name_are_one_person(tmp_path):
    records, listing = listed(
        tmp_path, "1.jpg", "2.jpg", labels="path,identity\n1.jpg,Zo\xeb\n2.jpg,ZOE\u0308"
    )
    assert [identity for _, identity, _ in records] == ["Zo\xeb"] * 2
    assert "one person" in listing.notes[0]


def test_a_table_needs_no_groups(tmp_path):
    assert listed(tmp_path, "1.jpg", labels="path,identity\n1.jpg,ann")[0] == [("1.jpg", "ann", "")]


@pytest.mark.parametrize(
    ("paths", "labels", "message"),
    [
        (["1.jpg"], None, "no folders of images"),
        (["a/b/c/1.jpg", "d/e/f/1.jpg"], None, "nested too deeply"),
        (["1.jpg", "2.jpg"], "path,identity,group\n1.jpg,7,a\n2.jpg,7,b", "lines 2 and 3"),
        (["1.jpg"], "path,identity\n1.jpg,", "empty identity column"),
        (["1.jpg"], "path,name\n1.jpg,7", "no column named identity"),
        (["1.jpg"], "path,identity\n../1.jpg,7", "not a file inside"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, paths, labels, message):
    with pytest.raises(DataError, match=message):
        listed(tmp_path, *paths, labels=labels)


def test_londons_table(livefair, real_data):
    summary = json.loads(
        livefair("prepare", "identity_folder", real_data / "london", "--dry_run", "--json").out
    )
    assert (summary["images"], summary["identities"]) == (1020, 102)
    assert [problem["path"] for problem in summary["problems"]] == ["LICENSE.txt"]


def test_real_faces_are_prepared(livefair, real_data, tmp_path):
    for person in ("001", "002"):
        (tmp_path / "own" / person).mkdir(parents=True)
        shutil.copy(real_data / f"london/{person}/{person}_smiling_front.jpg", tmp_path / "own" / person)
    _, store = prepared(livefair, "identity_folder", tmp_path / "own", tmp_path / "data")
    assert store.manifest(["subject", "crops"]).to_numpy().tolist() == [["001", 1], ["002", 1]]
