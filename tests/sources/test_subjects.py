"""One person is one subject, however the name is spelt and wherever its folder stands."""

import json
from itertools import permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import DataError
from datamodules.sources.catalogue import list_source
from datamodules.sources.spelling import folded, one_spelling
from tests.liveness_data import touch

SPELLINGS = ["Zo\xeb Ng", "ZOE\u0308 NG", " zo\xeb  ng ", "Zo\xeb\xa0Ng\u200b", "\uff3ao\xeb Ng"]


def subjects(dataset, folder, **options):
    records = list_source(dataset, folder, **options).records
    return {record.media.path.relative_to(folder).as_posix(): record.subject for record in records}


@pytest.mark.parametrize("dataset", ["liveness_folder", "identity_folder"])
@pytest.mark.parametrize("with_table", [False, True])
def test_spellings_of_a_name_are_one_person(livefair, tmp_path, dataset, with_table):
    names = [*SPELLINGS, "Zoe Ng"]
    if with_table:
        rows = [f'{n}.jpg,live,"{name}","{name}"' for n, name in enumerate(names)]
        touch(tmp_path, [f"{n}.jpg" for n in range(len(names))])
        (tmp_path / "labels.csv").write_text("\n".join(["path,label,subject,identity", *rows]), "utf-8")
    else:
        touch(tmp_path, [f"live/{name}/{n}.jpg" for n, name in enumerate(names)])
    summary = json.loads(livefair("prepare", dataset, tmp_path, "--dry_run", "--json").out)
    assert (summary["subjects"], summary["skipped"]) == (2, 0)
    assert "are one person" in summary["notes"][0]


@given(st.lists(st.text("aA\xdf\u1e9e \t\xa0\u0130i\u0308\xe4\u200b", max_size=4)))
def test_respelling_joins_exactly_the_names_that_fold_alike(names):
    spelt = one_spelling(names)
    assert list(map(folded, spelt)) == list(map(folded, names))
    assert len(set(spelt)) == len(set(map(folded, names)))


@pytest.mark.parametrize("ending", ["", "clip03/", "frames/2024-05-01/"])
@pytest.mark.parametrize("wrapper", ["", "export/test/"])
def test_the_person_is_found_in_any_order_of_folders(tmp_path, wrapper, ending):
    people = {"ann": "train", "bob": "train", "cy": "val"}
    for case, order in enumerate(permutations(["{who}", "{kind}", "{split}", "session1"])):
        expected = {
            f"{wrapper}{'/'.join(order)}/{ending}0.jpg".format(who=who, kind=kind, split=people[who]): who
            for who, kind in product(people, ["live", "spoof/print"])
        }
        records = list_source("liveness_folder", touch(tmp_path / str(case), expected)).records
        assert {record.sample: record.subject for record in records} == expected
        assert {(r.subject, r.split) for r in records} == {("ann", "train"), ("bob", "train"), ("cy", "dev")}


@pytest.mark.parametrize(
    "expected",
    [
        {"live/cy": "cy", "print/Cy": "cy"},
        {"ann/live/morning": "ann", "ann/print/a4": "ann", "bob/live/morning": "bob"},
        {"live/ann/left": "ann", "print/ann/left": "ann", "live/bob/left": "bob"},
        {"live/ann": "ann", "spoof/ann/print": "ann"},
        {"live/ann": "ann", "replay/tablet/ann": "ann", "replay/tablet/bob": "bob"},
        {"live/clip01": "", "print/clip02": ""},
        {"train/live/Dev": "Dev", "train/print/Dev": "Dev", "test/live/Cam": "Cam"},
    ],
)
def test_other_liveness_layouts(tmp_path, expected):
    expected = {f"{folder}/0.jpg": who for folder, who in expected.items()}
    assert subjects("liveness_folder", touch(tmp_path, expected)) == expected


@pytest.mark.parametrize(
    "folders",
    [
        ["office/live/ann", "office/print/ann", "lobby/live/bob"],
        ["office/ann/live", "office/ann/print", "lobby/bob/live"],
        ["live/office/ann", "print/laser/ann", "live/lobby/bob"],
    ],
)
def test_an_ambiguous_layout_is_refused_with_a_cure_that_works(livefair, tmp_path, folders):
    arguments = ["prepare", "liveness_folder", touch(tmp_path, [f"{f}/0.jpg" for f in folders]), "--dry_run"]
    refused = livefair(*arguments)
    assert refused.status == 1
    assert "--subject_folder: 1 for office or 2 for ann" in " ".join(refused.err.split())
    assert "subjects: 2" in livefair(*arguments, "--subject_folder", 2).out
    assert set(subjects("liveness_folder", tmp_path, subject_folder=2).values()) == {"ann", "bob"}


@pytest.mark.parametrize(
    "expected",
    [
        {"test/Ann": "Ann", "test/bob": "bob", "train/ann": "Ann"},
        {"ann/train": "ann", "ann/test": "ann", "bob/test": "bob"},
        {"ann/clip01": "ann", "ann/clip02": "ann", "bob/clip01": "bob", "cy": "cy"},
        {"North/ann": "ann", "north /ANN": "ann", "south/bob": "bob"},
        {"Dev": "Dev", "ann": "ann", "bob": "bob"},
        {"all/video1": "video1", "all/video2": "video2"},
    ],
)
def test_identity_layouts(tmp_path, expected):
    expected = {f"{folder}/0.jpg": who for folder, who in expected.items()}
    assert subjects("identity_folder", touch(tmp_path, expected)) == expected


def test_the_identitys_folder_can_be_named(tmp_path):
    touch(tmp_path, ["ann/home/left/0.jpg", "ann/work/left/0.jpg", "bob/home/left/0.jpg"])
    with pytest.raises(DataError, match="--subject_folder"):
        list_source("identity_folder", tmp_path)
    assert list(subjects("identity_folder", tmp_path, subject_folder=1).values()) == ["ann", "ann", "bob"]
