from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._forecasting.history import History
from longcast._forecasting.models.default.model import Default
from longcast._forecasting.network.windows import index_of_others

MONTHS, HORIZON = 24, 6
START = pd.Period("2021-01", "M")
NAN = np.nan


def site(name, target, driver=None):
    driver = None if driver is None else np.append(driver, np.full(HORIZON, NAN))
    return History(name, START, np.array(target, float), HORIZON, driver)


def medians(model, histories):
    samples = model.sample_many(histories, [np.random.default_rng(0) for _ in histories])
    return np.median(samples[0].paths, axis=0)


def test_a_location_that_starts_or_stops_is_no_step_in_the_index_of_others():
    logs = np.log([[50, 50, 50, 50], [10, 20, 40, 80], [NAN, 2000, 4000, NAN]])
    assert np.diff(index_of_others(logs)[0]) == pytest.approx([np.log(2)] * 3)


def test_a_lone_location_has_no_others():
    assert np.isnan(index_of_others(np.ones((1, 5)))).all()


@pytest.mark.parametrize("factor", [0.65, 1.9, 4])
def test_one_large_sites_odd_month_stays_mostly_its_own(factor):
    random = np.random.default_rng(4)
    level = np.exp(np.sin(np.arange(MONTHS) / 1.5) / 2)
    small = [site(str(size), random.poisson(size * level)) for size in (8, 12, 15, 20, 25)]
    large = random.poisson(2000 * level)
    sound, odd = (
        medians(Default(), [*small, site("large", [*large[:-1], last * large[-1]])]).sum()
        for last in (1, factor)
    )
    assert abs(np.log(odd / sound)) < abs(np.log(factor)) / 4


def test_a_small_site_follows_a_fall_that_only_the_large_ones_show_clearly():
    random, misses = np.random.default_rng(0), []
    level = np.append(np.ones(MONTHS - 3), [0.8, 0.6, 0.5])
    for _ in range(30):
        sizes = {"small": 8, **dict.fromkeys("abcd", 2000)}
        sites = [site(name, random.poisson(size * level)) for name, size in sizes.items()]
        misses.append([abs(medians(Default(), given)[0] - 4) for given in (sites, sites[:1])])
    together, alone = np.mean(misses, axis=0)
    assert together < 0.8 * alone


def test_a_site_with_its_own_course_borrows_nothing():
    random, months = np.random.default_rng(1), np.arange(MONTHS)
    waves = np.exp(np.sin(months / 2) + 0.1 * np.maximum(months - 18, 0))
    sites = [site("steady", random.poisson(200, MONTHS))]
    sites += [site(name, random.poisson(5000 * waves)) for name in "abcd"]
    assert medians(Default(), sites) == pytest.approx(200, rel=0.06)


def test_a_sites_coming_cases_move_it_in_full_and_no_other():
    random = np.random.default_rng(2)
    waves = np.exp(np.sin(np.arange(MONTHS) / 1.3))
    cases = {
        name: random.poisson(size * waves)
        for name, size in {"small": 400, **dict.fromkeys("abcde", 9e4)}.items()
    }
    sites = [site(name, random.poisson(0.1 * values), values) for name, values in cases.items()]

    def given(coming):
        return replace(sites[0], driver=np.append(cases["small"], np.full(HORIZON, coming)))

    assert medians(Default(), [given(4000), *sites[1:]])[-1] == pytest.approx(400, rel=0.15)
    others = [medians(Default(), [*sites[1:], given(coming)]) for coming in (400, 4000)]
    assert others[0] == pytest.approx(others[1], rel=0.02)


def test_the_order_of_locations_changes_nothing():
    random, dates = np.random.default_rng(3), pd.date_range("2021-01-01", periods=MONTHS, freq="MS")
    level = np.exp(random.normal(0, 0.2, MONTHS).cumsum())
    counts = pd.concat(
        pd.DataFrame({"date": dates, "location": f"site {size}", "long_covid": random.poisson(size * level)})
        for size in (5, 9, 600, 700, 800, 900)
    )
    assert longcast.forecast(counts).table.equals(longcast.forecast(counts[::-1]).table)
