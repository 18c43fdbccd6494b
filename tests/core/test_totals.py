import numpy as np
import pandas as pd
import pytest

from longcast._core.counts import read_counts
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions


def clinics(count, months=24, seed=0):
    random, dates = np.random.default_rng(seed), pd.date_range("2010-01-01", periods=months, freq="MS")
    means = np.outer(np.exp(np.sin(np.arange(months) / 2)), random.lognormal(3, 1.2, count))
    return pd.DataFrame(random.poisson(means), dates, [f"clinic {at:03}" for at in range(count)])


def with_regions(wide, regions, name="Region {}"):
    return wide.join(wide.T.groupby([name.format(at % regions) for at in range(wide.shape[1])]).sum().T)


def read(wide, **options):
    table = wide.rename_axis(index="date", columns="location").stack().rename("long_covid").reset_index()
    return read_counts([table], CountsOptions(**options))


def locations(wide, **options):
    return list(read(wide, **options).locations)


@pytest.mark.parametrize(("count", "regions"), [(4, 2), (3, 2), (12, 3), (40, 8), (400, 7)])
@pytest.mark.parametrize("has_nation", [False, True])
def test_rows_for_regions_and_the_nation_are_left_out(count, regions, has_nation):
    for seed in range(2):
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
    with pytest.raises(InputError, match=r"'all'.*--total.*--only"):
        locations(with_regions(own, 2).assign(all=own.sum(axis=1)))


@pytest.mark.parametrize(("count", "months"), [(3, 8), (6, 8), (10, 12), (30, 8), (30, 24), (100, 36)])
def test_true_locations_are_kept(count, months):
    for seed in range(5):
        assert len(locations(clinics(count, months, seed))) == count


@pytest.mark.parametrize("count", [3, 8])
def test_scaled_copies_of_one_curve_are_kept(count):
    curve = clinics(1).iloc[:, 0]
    assert (
        len(locations(pd.DataFrame({f"site {times}": times * curve for times in range(1, count + 1)})))
        == count
    )


def with_unassigned(own, share, seed=0, lumpiness=1):
    random = np.random.default_rng(seed)
    return own.sum(axis=1) + lumpiness * random.poisson(own.sum(axis=1) * share / lumpiness)


@pytest.mark.parametrize("name", ["Total (all sites)", "Ohio"])
@pytest.mark.parametrize(("count", "share"), [(3, 0.05), (20, 0.1), (500, 0.03)])
def test_a_total_may_hold_people_without_a_site(name, count, share):
    own = clinics(count)
    assert locations(own.assign(**{name: with_unassigned(own, share)})) == list(own)


def test_a_total_that_the_figures_do_not_confirm_stops_the_run():
    own = clinics(12) * 10 + clinics(12, seed=1)
    wide = own.assign(US=with_unassigned(own, 0.06, lumpiness=200))
    with pytest.raises(InputError, match=r"'US' may be a total.*--total US.*--keep US"):
        locations(wide)
    assert locations(wide, total=("US",)) == list(own)
    assert "US" in locations(wide, keep=("US",))


@pytest.mark.parametrize(("count", "months"), [(20, 24), (150, 160)])
def test_totals_may_overlap(count, months):
    own = clinics(count, months)
    wide = with_regions(own, 5, "Continent {}").join(with_regions(own, 3, "Income band {}").iloc[:, count:])
    assert locations(wide.assign(World=own.sum(axis=1), Union=own.iloc[:, :4].sum(axis=1))) == list(own)


def test_a_total_is_found_above_suppressed_parts():
    own = clinics(8)
    assert locations(own.astype(object).mask(own < 11, "<11").assign(Network=own.sum(axis=1))) == list(own)


def test_a_name_alone_drops_no_place():
    assert (
        len(locations(clinics(3).rename(columns={"clinic 002": "Salud Total", "clinic 001": "All Saints"})))
        == 3
    )


def test_only_exact_copies_count_once():
    own = clinics(4)
    assert locations(own.assign(twin=own["clinic 002"])) == list(own)
    assert len(locations(own.assign(a=40, b=40, c=80))) == 7


def handed_over(old="Rehab", new="Recovery", gap=np.nan):
    own = clinics(3)
    steady = pd.Series(np.random.default_rng(0).poisson(60, 24), own.index)
    is_early = np.arange(24) < 15
    return own.assign(**{old: steady.where(is_early, gap), new: steady.mask(is_early, gap)}), steady


@pytest.mark.parametrize(
    ("old", "new", "gap"), [("Rehab", "Recovery", np.nan), ("A", "B", 0), ("08003", "8003", np.nan)]
)
def test_a_place_that_stops_as_another_starts_stops_the_run_until_it_is_renamed(old, new, gap):
    wide, steady = handed_over(old, new, gap)
    with pytest.raises(InputError, match=f"{old} stops as {new} starts.*--rename {old}={new}"):
        locations(wide)
    counts = read(wide, rename=(f"{old}={new}",)).at()
    assert counts.series["long_covid"][counts.locations.index(new)].tolist() == steady.tolist()
    assert len(locations(wide, closed=(old,))) == 4


def test_two_clinics_merge_with_their_history():
    own = clinics(3)
    counts = read(own, rename=("clinic 000=North", "Clinic 001=North")).at()
    assert counts.locations == ("clinic 002", "North")
    assert counts.series["long_covid"][1].tolist() == own.iloc[:, :2].sum(axis=1).tolist()


def test_a_closed_location_is_left_out():
    assert locations(clinics(3), closed=("Clinic 001",)) == ["clinic 000", "clinic 002"]
    with pytest.raises(InputError, match=r"--closed.*clinic 001"):
        locations(clinics(3), closed=("clinc 001",))


@pytest.mark.parametrize("divisor", [1, 15])
def test_exact_sums_are_found_among_more_places_than_dates(divisor):
    for seed in range(5):
        own = clinics(20, months=8, seed=seed) // divisor + 1
        assert locations(with_regions(own, 4, "Area {}")) == list(own)


@pytest.mark.parametrize("parts", [1, 2, 4])
def test_a_sum_or_a_copy_that_joins_the_table_later_is_left_out(parts):
    own = clinics(4)
    assert locations(own.assign(Added=own.iloc[12:, :parts].sum(axis=1))) == list(own)


def test_a_total_that_is_no_longer_sent_stops_nothing():
    archive = read(clinics(3), total=("Ohio",))
    assert len(archive.locations) == 3 and "Ohio" in archive.notices.notes[0]


def test_a_row_of_workings_stops_a_long_table_and_a_small_clinic_called_all_kids_does_not():
    own = clinics(4)
    with pytest.raises(InputError, match="--total Average"):
        locations(own.assign(Average=own.sum(axis=1) // 4))
    assert "All Kids" in locations(own.rename(columns={own.sum().idxmin(): "All Kids"}))
