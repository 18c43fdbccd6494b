import numpy as np
import pandas as pd

import longcast

MONTHS = pd.date_range("2023-01-01", periods=30, freq="MS")
COUNTS = np.random.default_rng(0).poisson([[200], [90]], (2, 30))


def table(counts=COUNTS):
    places = {"Elm": counts[0], "Oak": counts[1], "Trust": counts.sum(axis=0)}
    return pd.concat(
        pd.DataFrame({"Month": MONTHS, "Site": name, "Referrals": values}) for name, values in places.items()
    )


def test_the_command_says_how_it_reads_and_which_options_settle_that(cli, tmp_path):
    table().to_csv(tmp_path / "counts.csv", index=False)
    done = cli("check", tmp_path / "counts.csv")
    last = "; ".join(map(str, COUNTS.sum(axis=0)[-3:]))
    assert done.status == 0
    assert f"from January 2023 to June 2025. Last values (all locations): {last}." in done.out
    assert "--target Referrals --location Site --total Trust" in done.out
    assert "Nothing in the latest figures" in done.out


def test_its_options_make_a_forecast_read_the_same_counts():
    checked = longcast.check(table())
    assert checked.counts["Referrals"].tolist() == COUNTS.ravel().tolist()
    forecast = longcast.forecast(table(), model="flat", **checked.options)
    assert set(forecast.quantiles["location"]) == {"all", "Elm", "Oak"}


def test_it_shows_a_dead_feed():
    checked = longcast.check(table(COUNTS * (np.arange(30) < 28)))
    assert any("zero" in text for text in checked.notices.banners)


def test_small_counts_from_records_are_masked():
    rows = pd.DataFrame({"date": MONTHS, "long_covid": [*COUNTS[1, :-1] // 6, 7], "from_records": 1})
    assert "; masked." in " ".join(longcast.check(rows).summary()[0].blocks)
