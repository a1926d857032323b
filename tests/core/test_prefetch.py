import threading

import pytest

from keensight.core.prefetch import prefetched


def test_the_next_item_is_prepared_meanwhile_and_no_further_one():
    begun = [threading.Event() for _ in range(3)]
    futures = prefetched(lambda number: begun[number].set() or 6 // number, range(3))
    with pytest.raises(ZeroDivisionError):
        next(futures).result()
    assert begun[1].wait(10) and not begun[2].is_set()
    assert [future.result() for future in futures] == [6, 3]
