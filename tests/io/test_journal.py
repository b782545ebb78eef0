import uuid
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.analyses.rarevar import SetResults
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.io.journal import Checkpoint
from genoscan.io.plain_data import decode, encode
from genoscan.io.shards import file_stamps
from genoscan.runtime.jobs import Shard
from genoscan.stats.permutation import Replicates

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner), max_leaves=8
)


def checkpoint(path, identity="a", required=True):
    return Checkpoint(path, lambda: {"identity": identity}, uuid.uuid4().hex, required=required)


@given(VALUES)
def test_plain_values_come_back_as_they_were(value):
    assert repr(decode(encode(value))) == repr(value)


def test_arrays_tables_and_records_come_back_as_they_were():
    table = pl.DataFrame({"a": [1.5, None], "b": ["x", None]})
    value = [
        np.arange(6, dtype="f4").reshape(2, 3).T,
        np.int8(3),
        table["b"],
        SetResults(table, table.clear()),
        Inheritance.X,
    ]
    assert repr(decode(encode(value))) == repr(value)


def test_only_own_records_are_built():
    @dataclass
    class Foreign:
        value: int

    with pytest.raises(TypeError):
        encode(Foreign(1))
    with pytest.raises(TypeError):
        decode(encode(Replicates(0, 1)).replace(b'"Replicates"', b'"NullTraits"'))


def test_a_checkpoint_cut_anywhere_keeps_its_whole_records(tmp_path):
    path, ends = tmp_path / "c", []
    store = checkpoint(path)
    for number in range(3):
        store.save(("1", number), np.full(4, number))
        ends.append(path.stat().st_size)
    store.close()
    whole = path.read_bytes()
    for size in [*range(0, len(whole), 7), *ends]:
        path.write_bytes(whole[:size])
        store = checkpoint(path)
        kept = [store.load(("1", number))[0] for number in range(3) if ("1", number) in store]
        store.close()
        assert kept == list(range(sum(end <= size for end in ends)))


def test_a_changed_run_keeps_the_old_units_until_it_has_one_of_its_own(tmp_path):
    def run(identity, *keys):
        store = checkpoint(tmp_path / "c", identity)
        found = [key for key in (("1", 0), ("1", 1)) if key in store]
        for key in keys:
            store.save(key, identity)
        store.close()
        return found

    run("a", ("1", 0))
    assert run("mistyped") == []
    assert run("a") == [("1", 0)]
    assert run("b", ("1", 1)) == []
    assert run("b") == [("1", 1)]


def test_every_named_input_is_stamped_but_not_what_runs_leave_in_a_folder(tmp_path):
    for name in ("a.cel", ".nfs01", "o.call.checkpoint", "kept.log"):
        (tmp_path / name).write_text(name)
    assert [name for name, _ in file_stamps([tmp_path, tmp_path / "kept.log"])] == ["a.cel", "kept.log"]


def test_a_checkpoint_has_one_owner(tmp_path):
    first = checkpoint(tmp_path / "c")
    first.save(("1", 0), 5)
    with pytest.raises(InputError, match="already running"):
        checkpoint(tmp_path / "c")
    second = checkpoint(tmp_path / "c", "b", required=False)
    second.save(("1", 0), 6)
    second.remove()
    first.close()
    assert checkpoint(tmp_path / "c").load(("1", 0)) == 5


@given(st.lists(st.integers(1, 100), min_size=1), st.integers(1, 9))
def test_shards_share_every_unit_once_and_evenly(sizes, count):
    units = [Replicates(0, size) for size in sizes]
    shares = [list(Shard(number + 1, count).own(units)) for number in range(count)]
    assert sorted(place for share in shares for place, _ in share) == list(range(len(units)))
    loads = [sum(unit.size for _, unit in share) for share in shares]
    assert max(loads) - min(loads) <= max(sizes)
