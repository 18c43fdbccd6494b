"""People and their infections, with the truth about who gets Long COVID and when.

The risks and the delay are those that Bova et al. published. The waves and the mix of people are
drawn to resemble their description of US service members, whose data are not public.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.delay import published_delay
from longcast._core.errors import InputError
from longcast._core.seeds import generator

NEVER = np.datetime64("NaT", "D")

# Thousands of infections a month.
WAVES = (
    *(0.01, 0.05, 1.2, 3.5, 2, 6, 15, 8, 6, 9, 19, 24),
    *(27, 12, 9, 8, 4, 3, 11, 20, 13, 6, 5, 22),
    *(112, 10, 4, 6, 14, 17, 20, 16, 9, 6, 6, 9),
)
MIX = {
    "sex": {"female": 0.21, "male": 0.79},
    "race_ethnicity": {"asian": 0.05, "hispanic": 0.19, "black": 0.17, "white": 0.51, "other": 0.08},
    "rank": {"enlisted": 0.85, "officer": 0.15},
}
AGE_GROUPS = {"under_20": 0.08, "20_34": 0.72, "35_39": 0.11, "40_44": 0.06, "45_plus": 0.03}
AGE_EDGES = np.array([18, 20, 35, 40, 45, 60])
HOSPITALIZED = 0.01
REINFECTED = {"2020-12-01": 0.0, "2022-01-15": 0.06, "2022-07-15": 0.18, "2022-12-31": 0.21}
VACCINATED = {"2020-12-15": 0.0, "2021-08-01": 0.35, "2021-12-01": 0.92, "2022-12-31": 0.97}
JOINED_LATELY, LEAVING = 0.06, 0.08
EPISODE_DAYS = 90
WINDOW_DAYS = (28, 365)


@dataclass(frozen=True)
class Era:
    """The whole months in which infections happen."""

    first_day: np.datetime64
    last_day: np.datetime64
    waves: Sequence[float]  # each month's relative number of infections
    site_names: Sequence[str] = ()  # otherwise the sites are numbered
    study_days: int = 1096  # wearers are enrolled from the last of its days, while those have enough people

    @property
    def records_begin(self) -> np.datetime64:
        return self.first_day - np.timedelta64(730, "D")


PANDEMIC = Era(np.datetime64("2020-01-01"), np.datetime64("2022-12-31"), WAVES)


@dataclass(frozen=True)
class Population:
    """There are as many people as infections: some have two, and as many have none on record.

    `infections` is in date order. Its `true_risk` is the chance that this infection brings the person's
    first diagnosis, so it is 0 for someone already diagnosed. `diagnosis_date` may lie after the era.
    """

    people: pd.DataFrame
    infections: pd.DataFrame
    era: Era


def simulate_population(
    infections: int = 464_356,
    *,
    seed: int,
    locations: int = 1,
    era: Era = PANDEMIC,
    variant_from: date | None = None,
    variant_risk: float = 0.5,
) -> Population:
    """Simulate who is infected and diagnosed. From `variant_from` on, risks are multiplied by `variant_risk`."""
    if not 1 <= locations <= infections:
        raise InputError("A simulation needs at least one location, and at least one person for each.")
    random = generator(seed, "population")
    days, sites = _waves(infections, locations, era, random)
    earlier = _earlier_infections(days, sites, random)
    # Person i has infection i, unless that is a reinfection; then they have none.
    person = np.where(earlier < 0, np.arange(infections), earlier)
    people = _people(days, sites, person, era, random)
    table = people[["person_id", "location", *MIX]].take(person).reset_index(drop=True)
    table.insert(1, "date", days.astype("datetime64[ns]"))
    table["age_group"] = _age_groups(people["birth_date"].take(person), table["date"])
    table["reinfection"] = earlier >= 0
    table["hospitalized"] = random.random(infections) < HOSPITALIZED
    table["vaccinated"] = random.random(infections) < _on_days(VACCINATED, days)
    variant = np.where(days >= np.datetime64(variant_from or date.max, "D"), variant_risk, 1.0)
    truth = _outcomes(_risk(table), variant, days, earlier, random)
    return Population(people.sort_values("person_id", ignore_index=True), table.assign(**truth), era)


def _on_days(curve: dict[str, float], days: np.ndarray) -> np.ndarray:
    knots = np.array(list(curve), "datetime64[D]")
    return np.interp(days.astype(int), knots.astype(int), list(curve.values()))


def _waves(
    count: int, locations: int, era: Era, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each infection's day and site, in date order. Sites differ in size, timing and wave heights."""
    calendar = np.arange(era.first_day, era.last_day + 1)
    mid_month = (np.arange(len(era.waves)) + 0.5) * DAYS_PER_MONTH
    weights = np.sort(random.lognormal(0, 0.5, locations))[::-1]
    sizes = 1 + random.multinomial(count - locations, weights / weights.sum())
    varied = locations > 1
    by_site = []
    for size in sizes:
        heights = np.log(era.waves) + varied * random.normal(0, 0.15, len(era.waves))
        daily = np.exp(np.interp(np.arange(len(calendar)), mid_month + varied * random.normal(0, 7), heights))
        by_site.append(np.repeat(calendar, random.multinomial(size, daily / daily.sum())))
    days = np.concatenate(by_site)
    order = np.argsort(days, kind="stable")
    return days[order], np.repeat(np.arange(locations), sizes)[order]


def _earlier_infections(days: np.ndarray, sites: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return, for a reinfection, the position of the same person's first infection; otherwise -1."""
    again = random.random(len(days)) < _on_days(REINFECTED, days)
    earlier = np.full(len(days), -1)
    for site in np.unique(sites[again]):
        firsts, seconds = np.flatnonzero((sites == site) & ~again), np.flatnonzero((sites == site) & again)
        long_enough_ago = np.searchsorted(days[firsts], days[seconds] - EPISODE_DAYS)
        seconds, long_enough_ago = seconds[long_enough_ago > 0], long_enough_ago[long_enough_ago > 0]
        picks, once = np.unique(random.integers(long_enough_ago), return_index=True)
        earlier[seconds[once]] = firsts[picks]
    return earlier


def _people(
    days: np.ndarray, sites: np.ndarray, person: np.ndarray, era: Era, random: np.random.Generator
) -> pd.DataFrame:
    count = len(days)
    group = random.choice(len(AGE_GROUPS), count, p=list(AGE_GROUPS.values()))
    age_days = np.ceil(365.25 * random.uniform(AGE_EDGES[group], AGE_EDGES[group + 1])).astype(int)
    last_infection = days.copy()
    np.maximum.at(last_infection, person, days)
    joined = np.where(
        random.random(count) < JOINED_LATELY, days - random.integers(1, 730, count), era.records_begin
    )
    left = last_infection + random.integers(1, 730, count)
    left = np.where((random.random(count) < LEAVING) & (left < era.last_day), left, NEVER)
    numbers = pa.array(random.permutation(count) + 1).cast(pa.string())
    width = len(str(sites.max() + 1))
    names = np.array(
        era.site_names or [f"site_{site + 1:0{width}}" for site in range(sites.max() + 1)], object
    )
    return pd.DataFrame(
        {
            "person_id": pc.binary_join_element_wise("P", pc.utf8_lpad(numbers, 8, "0"), "").to_pandas(),
            "birth_date": (days - age_days).astype("datetime64[ns]"),
            **{
                factor: random.choice(np.array(list(mix), object), count, p=list(mix.values()))
                for factor, mix in MIX.items()
            },
            "location": names[sites],
            "start_date": joined.astype("datetime64[ns]"),
            "end_date": left.astype("datetime64[ns]"),
        }
    )


def _age_groups(births: pd.Series, days: pd.Series) -> np.ndarray:
    def digits(dates: pd.Series) -> np.ndarray:
        return (dates.dt.year * 10_000 + dates.dt.month * 100 + dates.dt.day).to_numpy()

    ages = (digits(days) - digits(births)) // 10_000
    return np.array(list(AGE_GROUPS), object)[np.searchsorted(AGE_EDGES[1:-1], ages, side="right")]


def _risk(infections: pd.DataFrame) -> np.ndarray:
    """Multiply the factors, each scaled so that its levels keep the published ratios and the mean is 22%."""
    published = published_delay()
    risk = np.full(len(infections), published.share)
    for factor, shares in published.strata.items():
        levels = infections[factor]
        if levels.dtype == bool:
            levels = levels.map({False: "no", True: "yes"})
        share = levels.map(shares).to_numpy(float)
        risk *= share / share.mean()
    return risk


def _outcomes(
    risk: np.ndarray, variant: np.ndarray, days: np.ndarray, earlier: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    published, chance = published_delay(), random.random(len(days))
    first, last = np.exp(-((np.array(WINDOW_DAYS) / DAYS_PER_MONTH / published.scale) ** published.shape))
    months = published.scale * (-np.log(random.uniform(last, first, len(days)))) ** (1 / published.shape)
    diagnosed_on = days + (months * DAYS_PER_MONTH).astype(int)
    usual = np.minimum(risk, 0.95)
    risk = np.minimum(risk * variant, 0.95)
    diagnosed = chance < risk

    # Once a reinfection's window opens, a diagnosis belongs to the reinfection.
    seconds = np.flatnonzero(earlier >= 0)
    firsts = earlier[seconds]
    in_time = diagnosed_on[firsts] < days[seconds] + WINDOW_DAYS[0]
    diagnosed[firsts] &= in_time
    # Nobody is a new case twice, so the others carry the whole of the reinfections' share.
    still_well = 1 - usual[firsts] * published.cdf(
        ((days[seconds] - days[firsts]).astype(int) + WINDOW_DAYS[0]) / DAYS_PER_MONTH
    )
    risk[seconds] = np.where(diagnosed[firsts], 0, np.minimum(risk[seconds] / still_well, 0.95))
    diagnosed[seconds] = chance[seconds] < risk[seconds]
    return {
        "true_risk": risk,
        "long_covid": diagnosed,
        "diagnosis_date": np.where(diagnosed, diagnosed_on, NEVER).astype("datetime64[ns]"),
    }
