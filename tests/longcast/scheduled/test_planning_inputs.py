import pytest

import longcast
from longcast.api.run import run


@pytest.mark.parametrize("hierarchy", ["", 'hierarchy = "regions.csv"'])
def test_a_feed_that_loses_a_clinic_still_gives_a_report(site, hierarchy):
    tables = {
        "regions.csv": "clinic,region\nSite 1,East\nSite 2,West",
        "clinics.csv": "clinic,slots,affected\nSite 1,900,10\nSite 2,900,10",
        "cases.csv": "clinic,date,covid_cases\nSite 1,2022-05,90\nSite 2,2022-05,90",
    }
    for name, text in tables.items():
        (site.folder / name).write_text(text)
    planning = ['capacity = "clinics.csv"', 'caseload = "clinics.csv"', 'scenarios = "cases.csv"']
    site.configure(hierarchy, *planning, "recovery_months = 6")
    site.run("2022-04-05", "2022-03")
    assert "all" in set(site.table("forecast_capacity.csv")["location"])

    result = site.run("2022-05-05", site.through("2022-04").query("location == 'Site 1'"))
    assert "no longer have Site 2" in site.banners
    assert "no waiting list for Site 2" in " ".join(result.problems)
    for name in ("forecast_capacity.csv", "forecast_caseload.csv"):
        assert set(site.table(name)["location"]) - {"East"} == {"Site 1"}
    assert "valid" in run(site.run_file, check=True, as_of="2022-05-05").headline

    (site.folder / "clinics.csv").write_text(tables["clinics.csv"].replace("Site 2", "Sight 2"))
    with pytest.raises(longcast.InputError, match="no location 'Sight 2'"):
        site.run("2022-05-06")


def test_a_waiting_list_that_is_never_updated_gets_a_banner(site):
    site.configure('model = "flat"', "slots = 900", "waiting = 40")
    site.run("2022-04-05", "2022-03")
    site.run("2022-05-05", "2022-04")
    assert "not been updated" not in site.banners

    assert site.run("2022-06-05", "2022-05").problems == []
    assert "waiting list has not been updated since the run of 5 April 2022" in site.banners

    site.configure('model = "flat"', "slots = 900", "waiting = 55")
    site.run("2022-06-06")
    assert "not been updated" not in site.banners


def test_a_run_writes_figures_unless_told_not_to(site):
    site.configure('model = "flat"')
    assert list(site.run("2022-04-05", "2022-03").folder.glob("figures/*.png"))
    site.configure('model = "flat"', "figures = false")
    assert not (site.run("2022-04-06").folder / "figures").exists()


def test_a_message_that_names_an_option_gives_its_key(site, cli):
    site.deliver(site.through("2022-03").rename(columns={"long_covid": "New patients"}))
    done = cli("run", site.run_file, "--check")
    assert done.status == 2
    assert "forecast with `target`" in done.err


def test_slots_for_all_are_not_set_against_some_clinics_demand(site):
    (site.folder / "cases.csv").write_text("date,covid_cases\n2022-05,90")
    site.configure("slots = 900", 'scenarios = "cases.csv"')
    site.run("2022-04-05", "2022-03")
    site.run("2022-05-05", site.through("2022-04").query("location == 'Site 1'"))
    assert "no waiting list for all" in site.banners
    assert not (site.latest / "forecast_capacity.csv").exists()

    assert site.run("2022-05-06", accept_shrunk=True).problems == []
    assert set(site.table("forecast_capacity.csv")["location"]) == {"Site 1"}
