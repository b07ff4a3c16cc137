import pickle
import tracemalloc
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from mammocast.spool import Spool, sorted_on_disk


@given(st.integers(0, 160), st.slices(160))
def test_a_spool_reads_like_a_tuple(length, part):
    plain = tuple(range(length))
    spool = Spool(plain)
    assert (len(spool), spool[part], tuple(reversed(spool))) == (length, plain[part], plain[::-1])
    assert spool == plain == pickle.loads(pickle.dumps(spool)) != (*plain, 0)
    assert all(one == other for one, other in zip(spool, spool, strict=True))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers())))
def test_sorting_on_disk_is_stable(pairs):
    with patch("mammocast.spool._SORTED_AT_ONCE", 3):
        assert list(sorted_on_disk(pairs, lambda pair: pair[0])) == sorted(pairs, key=lambda pair: pair[0])


def test_memory_does_not_hold_the_items():
    tracemalloc.start()
    spool = Spool(bytes([number % 256]) * 10_000 for number in range(5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert spool[4001][0] == 4001 % 256
    assert peak < 5e6
