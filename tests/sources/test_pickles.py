import contextlib
import pickle
import tracemalloc

import numpy as np
import pytest

from datamodules.errors import DataError
from datamodules.sources.pickles import PLAIN_VALUES, load_pickle
from tests.damage import damaged_copies

ARRAYS = [
    np.arange(6, dtype=np.uint8).reshape(6, 1),
    np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3)),
    np.array(["a", "bc"]),
    np.array(["text", 3], dtype=object),
    np.array([], dtype=bool),
]


class Calls:
    """Pickles as a call."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "data.pkl").write_bytes(content)
        return tmp_path / "data.pkl"

    return save


@pytest.mark.parametrize("protocol", range(6))
def test_reads_what_pickle_reads(saved, protocol):
    plain = {"bytes": [b"\xff\x00", b""], "flags": (True, np.bool_(False)), "number": np.float32(1.5)}
    found, arrays = load_pickle(saved(pickle.dumps((plain, ARRAYS), protocol)))
    assert found == plain
    for array, original in zip(arrays, ARRAYS, strict=True):
        np.testing.assert_array_equal(array, original)


def test_python_2_strings_are_bytes(saved):
    assert load_pickle(saved(b"\x80\x02]U\x02\xff\xd8a.")) == [b"\xff\xd8"]


def test_a_call_outside_the_allow_list_is_refused_and_not_made(saved, tmp_path):
    content = pickle.dumps(Calls(open, (str(tmp_path / "made"), "w")))
    with pytest.raises(DataError, match=r"io\.open.*not on the allow-list"):
        load_pickle(saved(content))
    assert not (tmp_path / "made").exists()


def test_the_allow_list_can_be_narrowed(saved):
    with pytest.raises(DataError, match="numpy"):
        load_pickle(saved(pickle.dumps(ARRAYS)), PLAIN_VALUES)


def test_arrays_are_built_only_from_fitting_values(saved):
    rebuild, arguments, _ = ARRAYS[0].__reduce__()
    for call in [
        Calls(np.ndarray, ((1,), "O", bytes(8))),
        Calls(rebuild, arguments, (1, (1000,), np.dtype("O"), False, [1])),
        np.zeros(1, dtype=[("field", "O")]),
    ]:
        with pytest.raises(DataError, match="damaged"):
            load_pickle(saved(pickle.dumps(call)))


def test_a_file_over_the_limit_is_refused(saved):
    with pytest.raises(DataError, match="at most"):
        load_pickle(saved(pickle.dumps(bytes(200))), limit=100)


def test_a_large_memo_number_takes_no_memory(saved):
    path = saved(b"\x80\x02Nr" + (10_000_000).to_bytes(4, "little") + b".")
    tracemalloc.start()
    load_pickle(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize("protocol", [2, 5])
def test_damage_ends_in_a_result_or_a_clear_error(saved, protocol):
    content = pickle.dumps((ARRAYS, [b"\xff", True]), protocol)
    with pytest.raises(DataError, match="cut short"):
        load_pickle(saved(content[:-9]))
    for copy in damaged_copies(content, 300):
        with contextlib.suppress(DataError):
            load_pickle(saved(copy))
