import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import DataError
from datamodules.sources.files import find, inside, read_lines, walk
from datamodules.sources.labels_table import read_labels
from datamodules.sources.own_files import own_files
from tests.liveness_data import touch


def test_walk_is_sorted_and_ignores_litter_and_the_case_of_extensions(tmp_path):
    litter = [".DS_Store", "__MACOSX/b/x.avi", "b/._x.avi", ".cache/y.avi", "Thumbs.db"]
    touch(tmp_path, ["b/x.AVI", "a/deep/z.avi", "a/notes.txt", "a.avi/plain", *litter])
    assert walk(tmp_path, {".avi"}) == ["a/deep/z.avi", "b/x.AVI"]
    assert walk(tmp_path) == ["a.avi/plain", "a/deep/z.avi", "a/notes.txt", "b/x.AVI"]


def test_walk_follows_links_once_and_prefers_real_names(tmp_path):
    source = touch(tmp_path / "source", ["z/real/a.avi"])
    touch(tmp_path / "other_disk", ["b.avi"])
    (source / "alias").symlink_to(source / "z/real")
    (source / "linked").symlink_to(tmp_path / "other_disk")
    (source / "z/loop").symlink_to(source)
    (source / "itself").symlink_to(source / "itself")
    assert walk(source, {".avi"}) == ["linked/b.avi", "z/real/a.avi"]


def test_an_archive_is_not_a_folder(tmp_path):
    with pytest.raises(DataError, match=r"data\.zip cannot be read as a folder"):
        walk(touch(tmp_path, ["data.zip"]) / "data.zip")


def test_find_takes_the_shallowest_in_any_case(tmp_path):
    touch(tmp_path, ["a/b/list.txt", "z/LIST.TXT", "mylist.txt"])
    assert find(tmp_path, "list.txt") == tmp_path / "z/LIST.TXT"
    assert find(tmp_path, "other.txt") is None


def test_lists_read_as_people_save_them(tmp_path):
    path = tmp_path / "list.txt"
    path.write_bytes(b"\xef\xbb\xbf02\r\n\r\n  03 \r04")
    assert read_lines(path) == [(1, "02"), (3, "03"), (4, "04")]
    with pytest.raises(DataError, match="at most"):
        read_lines(path, limit=4)
    path.write_text("02", encoding="utf-16")
    with pytest.raises(DataError, match="Save it as UTF-8"):
        read_lines(path)


@pytest.mark.parametrize("listed", ["../x", "a/../../x", "..\\x", "/x", "C:\\x", "", ".", "a\0b"])
def test_listed_paths_cannot_leave_the_folder(tmp_path, listed):
    with pytest.raises(DataError, match="not a file inside"):
        inside(tmp_path, listed)


def test_listed_paths_may_be_spelt_in_any_usual_way(tmp_path):
    for listed in ["a/b.jpg", "./a//b.jpg", "a\\b.jpg", "c/../a/b.jpg", str(tmp_path / "a/b.jpg")]:
        assert inside(tmp_path, listed) == tmp_path / "a/b.jpg"


@given(pieces=st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "C:", " "]), max_size=8))
def test_no_spelling_leaves_the_folder(tmp_path_factory, pieces):
    folder = tmp_path_factory.getbasetemp()
    try:
        path = inside(folder, "".join(pieces))
    except DataError:
        return
    assert folder in path.resolve().parents


def test_labels_account_for_every_row_and_file(tmp_path):
    touch(tmp_path, ["a.jpg", "Sub/B.JPG", "unlisted.jpg", "c.pdf"])
    table = tmp_path / "labels.csv"
    table.write_text("path,label\na.jpg,x\nsub\\b.jpg,y\n./a.jpg,x\ngone.jpg,x\nc.pdf,x\n")
    rows, skipped = read_labels(own_files(table), table, ["label"])
    assert rows.to_dict("index") == {
        2: {"path": "a.jpg", "label": "x"},
        3: {"path": "Sub/B.JPG", "label": "y"},
    }
    assert dict(skipped) == {
        "a.jpg": "listed twice in labels.csv",
        "gone.jpg": "listed in labels.csv, but there is no such file",
        "c.pdf": "not a picture or video in a known format: unreadable: the file is empty",
        "unlisted.jpg": "not listed in labels.csv",
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.jpg,x\na.jpg,y", "lines 2 and 3 disagree"),
        ("../a.jpg,x", "line 2: '../a.jpg' is not a file inside"),
        ("b.jpg,x", "lists no file that can be used, such as b.jpg"),
    ],
)
def test_bad_labels_name_the_line(tmp_path, rows, message):
    (touch(tmp_path, ["a.jpg"]) / "labels.csv").write_text(f"path,label\n{rows}\n")
    with pytest.raises(DataError, match=message):
        read_labels(own_files(tmp_path), tmp_path / "labels.csv", ["label"])


def test_accents_match_however_they_are_composed(tmp_path):
    table = touch(tmp_path, ["e\u0301.jpg"]) / "labels.csv"
    table.write_text("path,label\n\u00e9.jpg,x\n", encoding="utf-8")
    rows, skipped = read_labels(own_files(table), table, ["label"])
    assert (rows["path"].tolist(), skipped) == (["e\u0301.jpg"], [])


def test_labels_are_found_below_extra_nesting_unless_there_are_several(tmp_path):
    assert own_files(touch(tmp_path, ["a/Labels.CSV"])).table == tmp_path / "a/Labels.CSV"
    with pytest.raises(DataError, match="one folder at a time"):
        own_files(touch(tmp_path, ["b/labels.csv"]))
