import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from longcast._core.delay import Delay
from longcast.planning.areas import Area, rolled_up
from longcast.planning.capacity import (
    periods_to_see,
    queue_columns,
    queue_figures,
    referrals,
    slots_needed,
    waiting_lists,
)
from longcast.planning.caseload import Remaining, caseload_figures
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
    lists = waiting_lists(demand[None, :, None], slots[None], np.array([waiting]))
    assert lists.ravel().tolist() == by_hand(demand, slots, waiting)


@given(months, st.integers(0, 100), st.integers(0, 60), st.floats(0, 4))
def test_the_slots_for_an_aim_are_just_enough(pairs, waiting, people, periods):
    demand = np.array(pairs, float)[:, 0]
    needed = slots_needed(demand[None, :, None], np.array([waiting]), people, periods).item()

    def too_many(slots):
        return by_hand(demand, [slots] * len(demand), waiting)[-1] - people - periods * slots

    assert too_many(needed) < 1e-9
    assert needed < 0.01 or too_many(needed - 0.01) > 0


@given(st.lists(st.integers(0, 9), min_size=3, max_size=6), st.integers(0, 60))
def test_the_wait_is_when_the_last_in_line_gets_a_slot(slots, waiting):
    later = [*slots[1:], *[slots[-1]] * 60]
    times = [period + (slot + 1) / count for period, count in enumerate(later) for slot in range(count)]
    found = periods_to_see(np.array([[waiting]]), np.array([slots], float)).item()
    assert found == pytest.approx([0, *times, *[np.inf] * 60][waiting])


def test_referred_poisson_demand_has_the_closed_form_chance_and_list():
    random = np.random.default_rng(0)
    demand = referrals(random.poisson(50, (1, 2, 40_000)), 0.4, random).astype(float)
    columns = queue_columns(queue_figures(demand, np.full((1, 3), 22.0), np.zeros(1), 4, None))
    over, counts = stats.poisson.sf(22, 20), np.arange(23, 200)
    assert columns["chance_over_slots"][0] == pytest.approx([over, over], abs=0.01)
    assert columns["chance_over_slots_by_then"][0, 1] == pytest.approx(1 - (1 - over) ** 2, abs=0.01)
    assert columns["waiting_mean"][0, 0] == pytest.approx(
        (counts - 22) @ stats.poisson.pmf(counts, 20), rel=0.04
    )


@pytest.mark.parametrize("period_months", [1, 7 / 30.4375])
def test_exponential_recovery_matches_its_closed_form(period_months):
    rate, time = np.log(2) / 9, period_months * np.arange(1, 7)
    steady = 100 / period_months / rate
    remaining = Remaining.of(Halving(9), period_months, 20)
    load = caseload_figures(np.array([500]), np.array([[3.0, 80, 7]]), np.full((1, 6, 1), 100.0), remaining)
    assert load["affected"].ravel() == pytest.approx(steady + (500 - steady) * np.exp(-rate * time), rel=1e-5)
    person_months = steady * time + (500 - steady) * (1 - np.exp(-rate * time)) / rate
    assert load["months"].ravel().cumsum() == pytest.approx(person_months, rel=1e-5)


def test_a_recovery_curve_matches_simulated_people():
    random, counts = np.random.default_rng(1), np.array([90, 10, 40, 200, 30, 80, 5]) * 1000
    diagnosed = np.repeat(np.arange(-4, 3), counts) + random.random(counts.sum())
    luck = random.random(counts.sum())
    recovered = diagnosed + np.where(luck < 0.2, np.inf, np.interp(luck, [0.2, 0.5, 1], [5, 1.5, 0]))
    affected = [((diagnosed < end) & (recovered > end)).sum() for end in range(4)]
    spent = [(np.minimum(recovered, at + 1) - np.maximum(diagnosed, at)).clip(0).sum() for at in range(3)]
    remaining = Remaining.of(Curve([0, 1.5, 5], [1, 0.5, 0.2]), 1, 7)
    load = caseload_figures(np.array(affected[:1]), counts[None, :4], 1.0 * counts[None, 4:, None], remaining)
    assert load["affected"].ravel() == pytest.approx(affected[1:], rel=0.005)
    assert load["months"].ravel() == pytest.approx(spent, rel=0.005)


def test_a_group_is_summed_only_where_whole_units_fill_it():
    units = [Area("location", "a", ("a",)), Area("region", "bc", ("b", "c"))]
    groups = [Area("nation", name, tuple(name)) for name in ("abc", "ab", "abcd")]
    batches = rolled_up(
        units, groups, lambda areas: {"size": np.array([len(area.members) for area in areas])}
    )
    sums = {
        area.name: size for areas, found in batches for area, size in zip(areas, found["size"], strict=True)
    }
    assert sums == {"a": 1, "bc": 2, "abc": 3}


def test_sums_and_maxima_reach_across_batches():
    units = [Area("location", str(number), (str(number),)) for number in range(200)]
    odd = Area("region", "odd", tuple(unit.name for unit in units[1::2]))

    def work(areas):
        return dict.fromkeys(("sum", "top"), np.array([int(area.name) for area in areas]))

    *_, (_, found) = rolled_up(units, [odd], work, largest=["top"])
    assert (found["sum"], found["top"]) == (10_000, 199)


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
