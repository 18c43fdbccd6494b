import numpy as np
import pandas as pd
import pytest

from longcast._core.counts import read_counts
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions


def clinics(count, months=24, seed=0):
    random, dates = np.random.default_rng(seed), pd.date_range("2022-01-01", periods=months, freq="MS")
    means = np.outer(np.exp(np.sin(np.arange(months) / 2)), random.lognormal(3, 1.2, count))
    return pd.DataFrame(random.poisson(means), dates, [f"clinic {at:03}" for at in range(count)])


def with_regions(wide, regions, name="Region {}"):
    return wide.join(wide.T.groupby([name.format(at % regions) for at in range(wide.shape[1])]).sum().T)


def locations(wide, **options):
    table = wide.rename_axis(index="date", columns="location").stack().rename("long_covid").reset_index()
    return list(read_counts([table], CountsOptions(**options)).locations)


@pytest.mark.parametrize(("count", "regions"), [(4, 2), (3, 2), (12, 3), (40, 8), (400, 7)])
@pytest.mark.parametrize("has_nation", [False, True])
def test_rows_for_regions_and_the_nation_are_left_out(count, regions, has_nation):
    for seed in range(3):
        own = clinics(count, seed=seed)
        wide = with_regions(own, regions).assign(**({"Nation": own.sum(axis=1)} if has_nation else {}))
        # A region of one clinic can't be told from that clinic.
        assert wide[locations(wide)].sum(axis=1).equals(own.sum(axis=1))
        assert len(locations(wide)) == count


def test_a_pivot_tables_subtotals_are_known_by_name():
    own = clinics(4, months=3)
    wide = with_regions(own, 2, "Area {} Total").assign(**{"Grand Total": own.sum(axis=1)})
    assert locations(wide) == list(own)


def test_sums_that_cannot_be_told_apart_are_refused():
    own = clinics(4, months=3)
    with pytest.raises(InputError, match=r"far more than 'all'.*--only"):
        locations(with_regions(own, 2).assign(all=own.sum(axis=1)))


@pytest.mark.parametrize(("count", "months"), [(3, 8), (6, 8), (10, 12), (30, 8), (30, 24), (100, 36)])
def test_true_locations_are_kept(count, months):
    for seed in range(15):
        assert len(locations(clinics(count, months, seed))) == count


@pytest.mark.parametrize("count", [3, 8])
def test_scaled_copies_of_one_curve_are_kept(count):
    curve = clinics(1).iloc[:, 0]
    assert (
        len(locations(pd.DataFrame({f"site {times}": times * curve for times in range(1, count + 1)})))
        == count
    )


def test_a_closed_location_is_left_out():
    assert locations(clinics(3), closed=("Clinic 001",)) == ["clinic 000", "clinic 002"]
    with pytest.raises(InputError, match=r"--closed.*clinic 001"):
        locations(clinics(3), closed=("clinc 001",))
