from collections import Counter

import pytest

from datamodules.errors import DataError
from datamodules.faces.media import media_file
from datamodules.sources.liveness_folder import read
from tests.liveness_data import touch


def with_table(folder, text):
    (touch(folder, ["a.jpg", "b.MP4"]) / "labels.csv").write_text(text, encoding="utf-8", newline="")
    return folder


def test_class_folders(tmp_path):
    expected = {
        "Bona Fide/ann/day1/a.JPG": ("live", "", "ann"),
        "photos/REAL/b.mp4": ("live", "", ""),
        "Print_Attacks/ann/c.png": ("attack", "print", "ann"),
        "spoof/screen/bob/d.mov": ("attack", "replay", "bob"),
        "fake/e.jpg": ("attack", "unspecified", ""),
    }
    listing = read(touch(tmp_path, [*expected, "misc/f.jpg", "live/spoof/g.jpg", "live/notes.txt"]))
    assert {r.sample: (r.label, r.attack, r.subject) for r in listing.records} == expected
    assert dict(listing.skipped).keys() == {"misc/f.jpg", "live/spoof/g.jpg", "live/notes.txt"}
    assert "2 samples have no subject" in listing.notes[-1]


def test_split_folders_are_splits_and_never_subjects(tmp_path):
    listing = read(touch(tmp_path, ["Train/live/ann/a.jpg", "live/val/b.jpg", "test/print/c.jpg"]))
    assert [(r.split, r.subject) for r in listing.records] == [("train", "ann"), ("dev", ""), ("test", "")]
    with pytest.raises(DataError, match="Mark all or none"):
        read(touch(tmp_path, ["live/d.jpg"]))


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffMy captures\r\nPath;Label;Attack;Subject;Group;Split;Clip\r\n\r\n"
    text += "b.mp4;SPOOF;Screen;N/A;g2;Test;c2\r\n a.jpg ;Real;none;007;g1;Training;c1\r\n"
    records = read(with_table(tmp_path, text)).records
    assert [(r.media, r.label, r.attack, r.subject, r.group, r.split, r.tags) for r in records] == [
        (media_file(tmp_path / "a.jpg"), "live", "", "007", "g1", "train", {"clip": "c1"}),
        (media_file(tmp_path / "b.MP4"), "attack", "replay", "", "g2", "test", {"clip": "c2"}),
    ]


def test_numeric_labels_say_how_they_were_read_and_own_families_are_kept(tmp_path):
    listing = read(with_table(tmp_path, "path,label,attack\na.jpg,1,\nb.MP4,0,Wax figure\n"))
    assert [(r.label, r.attack) for r in listing.records] == [("live", ""), ("attack", "wax figure")]
    assert "1 was read as live" in listing.notes[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.jpg,maybe,,", "line 2: the label 'maybe' is not known"),
        ("a.jpg,,,", "line 2: the label '' is not known"),
        ("a.jpg,1,print,", "line 2: the label '1' contradicts the attack type 'print'"),
        ("a.jpg,attack,live,", "contradicts"),
        ("a.jpg,live,,holdout", "line 2: the split 'holdout' is not known"),
    ],
)
def test_a_doubtful_row_stops_the_read(tmp_path, row, message):
    with pytest.raises(DataError, match=message):
        read(with_table(tmp_path, f"path,label,attack,split\n{row}\n"))


def test_real_captures(real_data):
    listing = read(real_data / "liveness/visagetrack")
    assert Counter(record.attack for record in listing.records) == {"": 84, "replay": 74}
    assert [path for path, _ in listing.skipped] == ["LICENSE.txt"]
    with pytest.raises(DataError, match="one folder at a time"):
        read(real_data / "liveness")
