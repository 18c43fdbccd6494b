import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from longcast._individual.devices.readings import PHONE, WRIST, records
from longcast._individual.devices.steps import counted_once

WALKS = st.lists(
    st.tuples(st.integers(0, 400), st.integers(1, 400), st.integers(0, 500)), min_size=1, max_size=12
)


def logged(walks, source, since=1_600_000_020):
    """Walks one after another, each given as the pause before it, its length and its steps."""
    pauses, lengths, steps = np.array(walks).T
    return records(since + np.cumsum(pauses + lengths) - lengths, steps, lengths, source)


@given(WALKS)
def test_minutes_match_a_second_by_second_loop_and_keep_the_total(walks):
    found, expected = logged(walks, WRIST), {}
    for start, steps, length in zip(found["time"], found["value"], found["seconds"], strict=True):
        for second in range(start, start + length):
            expected[second // 60 * 60] = expected.get(second // 60 * 60, 0) + steps / length
    minutes, counts = counted_once(found).by(60)
    assert list(minutes) == sorted(expected)
    assert np.abs(counts - list(expected.values())).max() <= 1
    assert counts.sum() == found["value"].sum()


@given(WALKS)
def test_copies_from_any_source_add_nothing(walks):
    watch = logged(walks, WRIST)
    assert (
        counted_once(np.concatenate([logged(walks, PHONE), watch, watch])).amount.sum()
        == watch["value"].sum()
    )


@given(WALKS, WALKS)
def test_a_phone_adds_between_nothing_and_its_own_steps_in_any_row_order(watch_walks, phone_walks):
    watch = logged(watch_walks, WRIST)
    both = np.concatenate([watch, logged(phone_walks, PHONE)])
    counts = counted_once(both).by(60)[1]
    assert watch["value"].sum() <= counts.sum() <= both["value"].sum()
    assert counts.min() >= 0
    assert list(counts) == list(counted_once(both[::-1]).by(60)[1])


def test_a_walk_logged_with_other_bounds_counts_once():
    def total(phone_seconds, phone_steps):
        return counted_once(
            records([0, 0], [500, phone_steps], [300, phone_seconds], [WRIST, PHONE])
        ).amount.sum()

    assert total(600, 510) == 510
    assert total(600, 1000) == 1000  # the watch came off halfway
