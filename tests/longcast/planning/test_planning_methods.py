import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from longcast._core.delay import Delay
from longcast.planning.areas import Area, rolled_up
from longcast.planning.capacity import Queue, referrals, slots_to_clear, waiting_lists
from longcast.planning.caseload import Caseload, Remaining
from longcast.planning.shares import multinomial_split, share_paths
from longcast.planning.strata import from_cases, from_target
from longcast.planning.tables import Curve, Halving

months = st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=1, max_size=8)


def by_hand(demand, slots, waiting):
    lists = []
    for arrived, seen in zip(demand, slots, strict=True):
        waiting = max(0, waiting + arrived - seen)
        lists.append(waiting)
    return lists


@given(months, st.integers(0, 100))
def test_the_waiting_list_matches_a_plain_loop(pairs, waiting):
    demand, slots = np.array(pairs).T
    assert waiting_lists(demand[None], slots, waiting)[0].tolist() == by_hand(demand, slots, waiting)


@given(months, st.integers(0, 100))
def test_slots_to_clear_are_just_enough(pairs, waiting):
    demand = np.array(pairs)[:, 0]
    needed = slots_to_clear(demand[None], waiting)[0]
    assert by_hand(demand, [needed] * len(demand), waiting)[-1] < 1e-9
    assert needed == 0 or by_hand(demand, [needed - 0.01] * len(demand), waiting)[-1] > 0


def test_referred_poisson_demand_has_the_closed_form_chance_and_list():
    random = np.random.default_rng(0)
    demand = referrals(random.poisson(50, (40_000, 2)).astype(float), 0.4, random)
    columns = Queue.of(demand, np.array([22.0, 22.0]), 0).columns()
    over, counts = stats.poisson.sf(22, 20), np.arange(23, 200)
    assert columns["chance_over_slots"] == pytest.approx([over, over], abs=0.01)
    assert columns["chance_over_slots_by_then"][1] == pytest.approx(1 - (1 - over) ** 2, abs=0.01)
    assert columns["waiting_mean"][0] == pytest.approx(
        (counts - 22) @ stats.poisson.pmf(counts, 20), rel=0.04
    )


def test_room_in_one_service_does_not_shorten_anothers_list():
    full, empty = (Queue.of(np.full((1, 2), demand), np.full(2, 10), 0) for demand in (15, 0))
    assert (full + empty).waiting.tolist() == [[5, 10]]
    assert (full + empty).columns()["chance_over_slots"].tolist() == [0, 0]


@pytest.mark.parametrize("period_months", [1, 7 / 30.4375])
def test_exponential_recovery_matches_its_closed_form(period_months):
    rate, time = np.log(2) / 9, period_months * np.arange(1, 7)
    steady = 100 / period_months / rate
    remaining = Remaining.of(Halving(9), period_months, 20)
    load = Caseload.of(500, np.array([3.0, 80, 7]), np.full((1, 6), 100.0), remaining)
    assert load.affected[0] == pytest.approx(steady + (500 - steady) * np.exp(-rate * time), rel=1e-5)
    person_months = steady * time + (500 - steady) * (1 - np.exp(-rate * time)) / rate
    assert load.person_months[0].cumsum() == pytest.approx(person_months, rel=1e-5)


def test_a_recovery_curve_matches_simulated_people():
    random, counts = np.random.default_rng(1), np.array([90, 10, 40, 200, 30, 80, 5]) * 1000
    diagnosed = np.repeat(np.arange(-4, 3), counts) + random.random(counts.sum())
    luck = random.random(counts.sum())
    recovered = diagnosed + np.where(luck < 0.2, np.inf, np.interp(luck, [0.2, 0.5, 1], [5, 1.5, 0]))
    affected = [((diagnosed < end) & (recovered > end)).sum() for end in range(4)]
    spent = [(np.minimum(recovered, at + 1) - np.maximum(diagnosed, at)).clip(0).sum() for at in range(3)]
    remaining = Remaining.of(Curve([0, 1.5, 5], [1, 0.5, 0.2]), 1, 7)
    load = Caseload.of(affected[0], counts[:4], counts[None, 4:], remaining)
    assert load.affected[0] == pytest.approx(affected[1:], rel=0.005)
    assert load.person_months[0] == pytest.approx(spent, rel=0.005)


def test_a_group_is_summed_only_where_whole_units_fill_it():
    units = [Area("location", "a", ("a",)), Area("region", "bc", ("b", "c"))]
    groups = [Area("nation", name, tuple(name)) for name in ("abc", "ab", "abcd")]
    sums = {area.name: size for area, size in rolled_up(units, groups, lambda area: len(area.members))}
    assert sums == {"a": 1, "bc": 2, "abc": 3}


@pytest.mark.parametrize(("size", "walk"), [(30, 0), (3000, 0), (3000, 0.07)])
def test_parts_add_up_and_their_ranges_hold_the_truth(size, walk):
    random, inside = np.random.default_rng(2), []
    for _ in range(80):
        weights = np.array([6, 3, 1]) * np.exp(random.normal(0, walk, (30, 3)).cumsum(axis=0))
        counts = random.multinomial(size, weights / weights.sum(axis=1, keepdims=True)).astype(float)
        parts = multinomial_split(np.full((300, 6), size), share_paths(counts[:24], 6, 300, random), random)
        assert (parts.sum(axis=2) == size).all()
        lower, upper = np.quantile(parts.sum(axis=1), [0.05, 0.95], axis=0)
        inside.append((lower <= counts[24:].sum(axis=0)) & (counts[24:].sum(axis=0) <= upper))
    assert 0.84 < np.mean(inside) < 0.98


def test_overlapping_parts_keep_their_own_shares():
    parts = from_target(
        np.full((500, 2), 1000.0),
        np.tile([700.0, 600], (12, 1)),
        np.full(12, 1000.0),
        np.random.default_rng(3),
    )
    assert parts.mean(axis=(0, 1)) == pytest.approx([700, 600], rel=0.01)


def test_cases_before_a_short_history_are_taken_to_equal_its_first():
    delay = Delay(1.5, 5, 0.2, 1, 12, strata={"sex": {"female": 0.2, "male": 0.2}})
    male = np.array([500.0, 100, 100, 100, 100])
    cases = {"female": np.full(5, 100.0), "male": male}
    due = np.convolve(np.append(np.full(20, 500), male), delay.weights("month"))[24]
    parts = from_cases(np.full((4000, 1), 600.0), cases, delay, "sex", "month", np.random.default_rng(4))
    assert np.median(parts[..., 1]) == pytest.approx(600 * due / (due + 100), rel=0.02)


def test_strata_of_cases_are_weighed_by_their_risk():
    delay = Delay(1.5, 5, 0.2, 1, 12, strata={"sex": {"female": 0.3, "male": 0.1}})
    cases = {
        "female": np.append(np.full(20, 100.0), [np.nan] * 2),
        "male": np.append(np.full(20, 300.0), [np.nan] * 2),
    }
    parts = from_cases(np.full((4000, 2), 600.0), cases, delay, "sex", "month", np.random.default_rng(4))
    assert parts.mean(axis=(0, 1)) == pytest.approx([300, 300], rel=0.02)
