import contextlib
import hashlib
import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import DataError
from datamodules.sources.recordio import RecordImage, list_images, read_index, read_record
from tests.damage import damaged_copies
from tests.recognition_downloads import MAGIC, record_bytes, save, write_recordio

RECORDS = {1: record_bytes([7, 1], b"abcde"), 2: record_bytes(8, MAGIC + b"fgh"), 0: record_bytes([3, 4])}


def read_all(rec):
    images = list_images(rec, rec.with_suffix(".idx"))
    contents = [RecordImage(rec, offset).encoded() for offset in images.offsets.tolist()]
    return list(zip(images.keys.tolist(), images.labels.tolist(), contents, strict=True))


@pytest.mark.parametrize("name", ["insightface_layout/train", "plain/train", "multipart/edge"])
def test_reads_what_mxnet_reads(real_data, name):
    expected = json.loads((real_data / "recordio/expected.json").read_text())[name]
    rec = real_data / f"recordio/{name}.rec"
    offsets = dict(read_index(rec.with_suffix(".idx")).tolist())
    assert list(offsets) == [record["key"] for record in expected]
    for record in expected:
        labels, image = read_record(rec, offsets[record["key"]])
        assert list(labels) == np.ravel(record["label"]).tolist()
        assert hashlib.sha256(image).hexdigest() == record["payload_sha256"]
    assert [(key, label, len(image)) for key, label, image in read_all(rec)] == [
        (r["key"], np.ravel(r["label"])[0], r["payload_len"]) for r in expected if r["payload_len"]
    ]


@given(
    st.lists(
        st.lists(st.sampled_from([MAGIC, b"x", b"four"]), max_size=5).map(b"".join), min_size=1, max_size=4
    )
)
def test_split_records_are_joined(tmp_path_factory, images):
    records = {n: record_bytes([n, 1] if n % 2 else n, image) for n, image in enumerate(images)}
    rec = write_recordio(tmp_path_factory.getbasetemp() / "split.rec", records)
    assert read_all(rec) == [(n, n, image) for n, image in enumerate(images) if image]


def test_offsets_past_four_gigabytes(tmp_path):
    with (tmp_path / "train.rec").open("wb") as sparse:
        sparse.seek(5 << 30)
        sparse.write(RECORDS[1])
    save(tmp_path / "train.idx", f"1\t{5 << 30}\r\n")
    assert read_all(tmp_path / "train.rec") == [(1, 7, b"abcde")]


def test_a_file_cut_anywhere_is_refused(tmp_path):
    rec = write_recordio(tmp_path / "train.rec", RECORDS)
    whole = rec.read_bytes()
    for length in range(len(whole)):
        with pytest.raises(DataError, match="cut short"):
            list_images(save(rec, whole[:length]), rec.with_suffix(".idx"))


def test_a_record_over_the_limit_is_refused(tmp_path):
    rec = write_recordio(tmp_path / "train.rec", {0: MAGIC + struct.pack("<I", 1 << 28) + bytes(40)})
    with pytest.raises(DataError, match="over the limit"):
        read_all(rec)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ("", "not a RecordIO index"),
        ("1\tx", "not a RecordIO index"),
        ("1\t\U0010ffff", r"not a RecordIO index.*'\?'"),
        ("1\t0\n2\t0", "repeats"),
        ("1\t4", "framed"),
    ],
)
def test_a_wrong_index_is_refused(tmp_path, index, message):
    rec = write_recordio(tmp_path / "train.rec", RECORDS)
    save(rec.with_suffix(".idx"), index)
    with pytest.raises(DataError, match=message):
        read_all(rec)


@pytest.mark.parametrize("extension", [".rec", ".idx"])
def test_damage_ends_in_a_result_or_a_clear_error(tmp_path, extension):
    rec = write_recordio(tmp_path / "train.rec", RECORDS)
    assert read_all(rec) == [(1, 7, b"abcde"), (2, 8, MAGIC + b"fgh")]
    for copy in damaged_copies(rec.with_suffix(extension).read_bytes(), 300):
        save(rec.with_suffix(extension), copy)
        with contextlib.suppress(DataError):
            read_all(rec)
