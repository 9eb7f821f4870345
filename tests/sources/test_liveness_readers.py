"""The readers of the anti-spoofing benchmarks, on trees of empty files."""

import json
from collections import Counter

import pytest

from datamodules.errors import DataError
from datamodules.sources.catalogue import SOURCES, list_source
from tests import liveness_data
from tests.damage import damaged_copies
from tests.liveness_data import NAMES, touch


def by_sample(dataset, folder):
    return {record.sample: record for record in list_source(dataset, folder).records}


@pytest.mark.parametrize(
    ("dataset", "listing", "live", "attack", "subjects"),
    [
        ("oulu_npu", "oulu_npu", 990, 3960, 55),
        ("casia_fasd", "casia_fasd", 150, 450, 50),
        ("replay_attack", "replay_attack", 200, 1000, 50),
        ("msu_mfsd", "msu_mfsd", 70, 210, 35),
        ("3dmad", "3dmad", 170, 85, 17),
        ("hkbu_mars", "hkbu_mars_v1", 70, 40, 8),
    ],
)
def test_dry_run_on_real_listings(livefair, real_data, tmp_path, dataset, listing, live, attack, subjects):
    touch(tmp_path, (real_data / "listings" / f"{listing}.txt").read_text().split())
    summary = json.loads(livefair("prepare", dataset, tmp_path, "--dry_run", "--json").out)
    assert [summary[key] for key in ("live", "attack", "subjects", "skipped")] == [live, attack, subjects, 0]
    assert summary["notes"] == (["This copy is HKBU-MARs V1."] if dataset == "hkbu_mars" else [])


@pytest.mark.parametrize(
    ("dataset", "families"),
    [
        ("oulu_npu", {"": 54, "print": 108, "replay": 108}),
        ("casia_fasd", {"": 6, "print": 12, "replay": 6}),
        ("replay_attack", {"": 12, "print": 12, "replay": 48}),
        ("msu_mfsd", {"": 4, "print": 4, "replay": 8}),
        ("siw", {"": 4, "print": 4, "replay": 8}),
        ("3dmad", {"": 10, "mask": 5}),
        ("hkbu_mars", {"": 42, "mask": 42}),
        ("casia_3dmask", {"": 6, "mask": 18}),
    ],
)
def test_a_messy_copy_reads_like_a_clean_one(tmp_path, dataset, families):
    names = NAMES[dataset](1)
    clean = list_source(dataset, touch(tmp_path / "clean", names))
    assert Counter(record.attack for record in clean.records) == families
    assert not clean.skipped
    assert "the usual counts are" in clean.notes[-1]

    copies = [f"download/unpacked/{name.upper()}" for name in names] + [f"spare/{names[0]}"]
    litter = [".DS_Store", f"__MACOSX/{names[0]}", "download/._x.avi"]
    messy = list_source(dataset, touch(tmp_path / "messy", [*copies, *litter, "trailer.mov", "README.txt"]))
    assert [(r.sample, r.subject, r.label, r.attack, r.split, r.tags) for r in messy.records] == [
        (r.sample, r.subject, r.label, r.attack, r.split, r.tags) for r in clean.records
    ]
    reasons = dict(messy.skipped)
    assert reasons.pop(f"spare/{names[0]}") == f"a second copy of {copies[0]}"
    assert reasons.pop("trailer.mov").startswith("not named like")
    assert reasons == {"README.txt": f"not among the files that {dataset} reads"}


@pytest.mark.parametrize("dataset", [name for name, source in SOURCES.items() if source.task == "liveness"])
def test_a_wrong_folder_is_told_what_was_expected(livefair, tmp_path, dataset):
    outcome = livefair("prepare", dataset, touch(tmp_path, ["holiday/a.mp4", "holiday/b.jpg"]), "--dry_run")
    assert outcome.status != 0
    assert tmp_path.name in outcome.err.replace("\n", "")
    assert "expected" in outcome.err or "needs" in outcome.err


def test_one_splits_folder_can_be_given_alone(tmp_path):
    listing = list_source("casia_fasd", touch(tmp_path, liveness_data.casia_fasd()) / "test_release")
    assert len(listing.records) == 360
    assert listing.notes == [
        "CASIA-FASD, train split: found 0 live and 0 attack samples; the usual counts are 60 and 180."
    ]


def test_casia_compares_whole_stems_and_keeps_its_halves_people_apart(tmp_path):
    records = by_sample("casia_fasd", touch(tmp_path, liveness_data.casia_fasd(1)))
    assert [records[f"test_release/1/{name}"].label for name in ("2", "HR_1", "HR_2")] == [
        "live",
        "live",
        "attack",
    ]
    assert records["test_release/1/1"].subject != records["train_release/1/1"].subject


def test_replay_skips_enrolment_and_reads_renamed_splits(tmp_path):
    name = "real/client003_session01_webcam_authenticate_adverse_1"
    enrolment = "enroll/devel/enroll_client003_session01_webcam_adverse_1.mov"
    touch(tmp_path, [f"replayattack-devel/{name}.mov", enrolment, f"face-locations/devel/{name}.face"])
    (tmp_path / f"face-locations/devel/{name}.face").write_text("0 10 20 40 60\n")
    listing = list_source("replay_attack", tmp_path)
    (record,) = listing.records
    assert (record.split, record.subject, record.hint.centre(0, 320, 240)) == ("dev", "003", (30, 50))
    assert "enrolment" in dict(listing.skipped)[enrolment]


def test_msu_turns_only_its_six_upside_down_videos(tmp_path):
    records = by_sample("msu_mfsd", touch(tmp_path, liveness_data.msu_mfsd_names()))
    turned = {sample for sample, record in records.items() if record.media.untagged_rotation == 180}
    assert turned == {f"real_client00{subject}_android_SD_scene01" for subject in "356789"}


def test_msu_follows_its_subject_lists(tmp_path):
    touch(tmp_path, liveness_data.msu_mfsd_names(2))
    (tmp_path / "train_sub_list.txt").write_bytes(b"01\r\n\r\n")
    (tmp_path / "test_sub_list.txt").write_bytes(b"\xef\xbb\xbf02\r\n03\r\n")
    listing = list_source("msu_mfsd", tmp_path)
    assert {r.subject: r.split for r in listing.records} == {"001": "train", "002": "test", "003": "test"}
    assert len(listing.skipped) == 8
    for content, message in [
        ("", "is empty"),
        ("02", "Subject 2 is in both"),
        ("01\nnine", "line 2: expected a subject"),
    ]:
        (tmp_path / "train_sub_list.txt").write_text(content)
        with pytest.raises(DataError, match=message):
            list_source("msu_mfsd", tmp_path)


def test_siw_reads_its_odd_names(tmp_path):
    names = [
        "Test/live/153/153-2-1-1-1.m.mov",
        "Test/spoof/153/153_1_3_4_1.mp4",
        "Test/live/153/153-1-2-1-1.mov",
    ]
    listing = list_source("siw", touch(tmp_path, names))
    assert [(r.sample, r.attack, r.tags["medium"]) for r in listing.records] == [
        ("153-1-3-4-1", "replay", "4"),
        ("153-2-1-1-1", "", "1"),
    ]
    assert "disagree" in dict(listing.skipped)[names[2]]


def test_3dmad_prefers_its_own_files_to_conversions(tmp_path):
    records = by_sample("3dmad", touch(tmp_path, ["a/08_03_01.avi", "b/08_03_01.hdf5", "a/13_01_01.avi"]))
    assert [(r.media.path.suffix, r.split) for r in records.values()] == [(".hdf5", "dev"), (".avi", "test")]


def test_hkbu_names_its_version_and_does_not_mix_two(tmp_path):
    listing = list_source("hkbu_mars", touch(tmp_path / "one", ["s1/01_01_01.mp4", "s3/12_03_01.mp4"]))
    assert {record.tags["version"] for record in listing.records} == {"V1+"}
    assert list_source("hkbu_mars", touch(tmp_path / "two", liveness_data.hkbu_mars())).notes == [
        "This copy is HKBU-MARs V2."
    ]
    with pytest.raises(DataError, match="both V1 and V2"):
        list_source("hkbu_mars", tmp_path)


def test_siw_mv2_takes_types_from_folders_and_splits_from_lists(tmp_path):
    names = ["Live/Live_1", "Spoof/Print/Paper_1", "Spoof/Mask_PaperMask/Mask_Paper_2", "Spoof/Silicone/S_3"]
    touch(tmp_path, [f"{name}.mov" for name in [*names, "Spoof/Other/x"]])
    lists = {
        "trainlist_live": "Live_1",
        "trainlist_all": "Paper_1\nPaper_1\nS_3",
        "testlist_all": "Mask_Paper_2\nS_3",
    }
    for name, content in lists.items():
        (tmp_path / f"{name}.txt").write_text(content)
    listing = list_source("siw_mv2", tmp_path)
    assert [(r.attack, r.split, r.subject) for r in listing.records] == [
        ("", "train", ""),
        ("mask", "test", ""),
        ("print", "train", ""),
        ("mask", "", ""),
    ]
    assert [path for path, _ in listing.skipped] == ["Spoof/Other/x.mov"]


def celeba_spoof(folder):
    types = {
        "train/1/live/1.jpg": 0,
        "train/1/spoof/2.jpg": 9,
        "train/1/spoof/3.jpg": 5,
        "train/1/spoof/4.jpg": 0,
    }
    touch(folder / "Data", [*types, "test/7/spoof/5.png"])
    table = touch(folder, ["metas/intra_test/train_label.json"]) / "metas/intra_test/train_label.json"
    table.write_text(json.dumps({f"Data/{path}": [0] * 40 + [kind, 1, 1, 1] for path, kind in types.items()}))
    return table


def test_celeba_spoof_reads_types_and_scales_its_boxes(tmp_path):
    celeba_spoof(tmp_path)
    (tmp_path / "Data/train/1/live/1_BB.txt").write_text("-12 56 80 112 0.99\n")
    listing = list_source("celeba_spoof", tmp_path)
    assert [(r.split, r.subject, r.attack) for r in listing.records] == [
        ("test", "7", "unspecified"),
        ("train", "1", ""),
        ("train", "1", "replay"),
        ("train", "1", "paper_cut"),
    ]
    assert "disagree" in dict(listing.skipped)["Data/train/1/spoof/4.jpg"]
    assert listing.records[1].hint.centre(0, 448, 672) == (56, 336)


@pytest.mark.parametrize(
    ("dataset", "ending", "rows"),
    [
        ("oulu_npu", ".txt", "0,10,20,30,20\n1,0,0,0,0\n2,0,0,0,0\n3,60,50,40,50\n"),
        ("msu_mfsd", ".face", "0, 10, 10, 30, 30, 1.5, 2, 3, 4\r\n3, 40, 40, 60, 60, 1.5, 2, 3, 4\r\n"),
        ("siw", ".face", "10 10 30 30\n0 0 0 0\n0 0 0 0\n40 40 60 60\n"),
    ],
)
def test_hints_use_the_nearest_annotated_frame_and_survive_damage(tmp_path, dataset, ending, rows):
    def hint(case, content):
        video = touch(tmp_path / str(case), NAMES[dataset](1)[:1]) / NAMES[dataset](1)[0]
        if content is not None:
            video.with_suffix(ending).write_bytes(content)
        return list_source(dataset, tmp_path / str(case)).records[0].hint

    whole = hint("whole", rows.encode())
    assert [whole.centre(frame, 99, 99) for frame in range(4)] == [(20, 20), (20, 20), (50, 50), (50, 50)]
    assert hint("absent", None).centre(0, 99, 99) is None
    for case, content in enumerate(damaged_copies(rows.encode(), 100)):
        centre = hint(case, content).centre(1, 99, 99)
        assert centre is None or all(0 <= value < 99 for value in centre)


def msu_list(folder):
    (touch(folder, liveness_data.msu_mfsd_names(1)) / "train_sub_list.txt").write_text("02\n03\n")
    return folder / "train_sub_list.txt"


def siw_mv2_list(folder):
    (touch(folder, ["Live/Live_1.mov"]) / "trainlist_live.txt").write_text("Live_1\nLive_2\n")
    return folder / "trainlist_live.txt"


def padisi_table(folder):
    liveness_data.write_padisi_table(folder, [("m00000", "a"), ("m50102", "b")])
    return next(folder.glob("*.csv"))


def own_table(folder):
    rows = "path,label,attack,subject,split\na.jpg,live,,s1,train\nb.mp4,spoof,screen,s2,test\n"
    (touch(folder, ["a.jpg", "b.mp4"]) / "labels.csv").write_text(rows)
    return folder / "labels.csv"


@pytest.mark.parametrize(
    ("dataset", "write"),
    [
        ("msu_mfsd", msu_list),
        ("siw_mv2", siw_mv2_list),
        ("celeba_spoof", celeba_spoof),
        ("padisi_face", padisi_table),
        ("liveness_folder", own_table),
    ],
)
def test_damaged_lists_give_records_or_a_clear_error(tmp_path, dataset, write):
    path = write(tmp_path)
    outcomes = set()
    for content in damaged_copies(path.read_bytes(), 120):
        path.write_bytes(content)
        try:
            outcomes |= {record.label for record in list_source(dataset, tmp_path).records}
        except DataError as error:
            assert str(tmp_path) in str(error)
            outcomes.add("refused")
    assert {"live", "refused"} <= outcomes <= {"live", "attack", "refused"}
