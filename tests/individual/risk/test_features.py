import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from vmdpy import VMD

from longcast._core.errors import InputError
from longcast._individual.risk import symptoms
from longcast._individual.risk.heart import FEATURES, heart_features
from longcast._individual.risk.vmd import decompose
from longcast._individual.risk.windows import NoWindowError, four_weeks, half_hour_means, resting
from longcast._individual.study import Readings

INFECTED = np.datetime64("2022-03-01")
DAYS = np.arange(1344) / 48


def readings(minutes, values):
    times = INFECTED + np.asarray(minutes, int) * np.timedelta64(60_000, "ms")
    return Readings.ordered(times, np.broadcast_to(values, times.shape).astype(float))


def worn_on(days, every=30):
    return readings(np.add.outer(1440 * np.array(days), np.arange(0, 1440, every)).ravel(), 60)


def features(bpm):
    return pd.Series(heart_features(bpm), list(FEATURES))


@pytest.fixture(scope="module")
def bpm():
    rng = np.random.default_rng(0)
    return 65 + 6 * np.sin(2 * np.pi * DAYS) + rng.normal(0, 0.1, 1344).cumsum() + rng.normal(0, 3, 1344)


@given(
    st.sets(st.integers(0, 300), min_size=1),
    st.dictionaries(st.integers(0, 300), st.integers(0, 2), max_size=8),
)
def test_masking_and_means_match_a_plain_loop(minutes, steps):
    expected = {}
    for minute in minutes:
        if not any(count and 0 <= minute - at <= 30 for at, count in steps.items()):
            expected.setdefault(minute // 30, []).append(50 + minute % 17)
    twice = np.array(2 * list(minutes) + list(minutes)[:1])
    slots, means = half_hour_means(
        resting(readings(twice, 50 + twice % 17), readings(list(steps), list(steps.values())))
    )
    found = dict(zip(slots - INFECTED.astype(int) * 48, means, strict=True))
    assert found == pytest.approx({slot: np.mean(values) for slot, values in expected.items()})


def test_a_device_that_writes_zero_for_no_reading():
    assert resting(readings([0, 1, 2], [0, 61, 255]), None).values.tolist() == [61]


def test_the_first_window_is_adequate_and_the_best_is_the_earliest_full_one():
    heart = worn_on([*range(-30, 10), *range(15, 70)])
    first, best = (four_weeks(heart, None, INFECTED, rule) for rule in ("first", "best"))
    assert (first.start, first.coverage) == (INFECTED, 23 / 28)
    assert (best.start, best.coverage) == (INFECTED + 15, 1)
    assert first.fingerprint == best.fingerprint


def test_half_may_be_missing_and_is_filled_linearly():
    minutes = np.arange(0, 28 * 1440, 60)
    window = four_weeks(readings(minutes, 50 + minutes / 1000), None, INFECTED, "first")
    np.testing.assert_allclose(window.bpm[:-1], 50 + np.arange(1343) * 0.03)
    with pytest.raises(NoWindowError, match="half"):
        four_weeks(readings(minutes[1:], 60), None, INFECTED, "first")


@pytest.mark.parametrize(
    ("days", "steps", "reason"),
    [
        (range(20), None, "no four weeks"),
        (range(-40, 0), None, "after the infection"),
        (range(900, 940), None, "124 weeks"),
        (range(28), readings([-5000], 9), "no steps"),
        (range(28), readings(1440 * np.arange(28), 8000), "by the hour or day"),
    ],
)
def test_each_lack_of_a_window_has_its_reason(days, steps, reason):
    with pytest.raises(NoWindowError, match=reason):
        four_weeks(worn_on(days), steps, INFECTED, "best")


def walker(recorded, active=range(40), zeros=False):
    """60 bpm at rest, and 110 in a walk at noon."""
    minutes = np.arange(0, 40 * 1440, 30)
    walking = (minutes % 1440 == 720) & np.isin(minutes // 1440, active)
    rows = np.isin(minutes // 1440, recorded) & (walking | zeros)
    return readings(minutes, 60 + 50 * walking), readings(minutes[rows], 100 * walking[rows])


@pytest.mark.parametrize("missing", [[5], [5, 6, 7], range(5, 15), range(26, 40)])
def test_a_walk_whose_steps_are_missing_is_not_rest(missing):
    window = four_weeks(*walker(np.setdiff1d(range(40), missing)), INFECTED, "first")
    assert window.bpm.max() == 60


@pytest.mark.parametrize(("recorded", "active"), [([0], range(40)), ([0], [0]), (range(0, 40, 2),) * 2])
def test_steps_on_few_days_give_no_window(recorded, active):
    with pytest.raises(NoWindowError, match="no steps beside"):
        four_weeks(*walker(recorded, active), INFECTED, "first")


@pytest.mark.parametrize(
    ("in_bed", "zeros", "has_rows", "counts"),
    [(3, False, False, True), (4, False, False, False), (3, True, False, False), (20, True, True, True)],
)
def test_days_in_bed_are_rest_unless_their_steps_look_lost(in_bed, zeros, has_rows, counts):
    up = np.setdiff1d(range(40), 2 + np.arange(in_bed))
    window = four_weeks(*walker(range(40) if has_rows else up, up, zeros), INFECTED, "first")
    assert window.coverage * 1344 == pytest.approx(46 * (28 - in_bed) + 48 * in_bed * counts)


def test_steps_after_a_window_do_not_change_it():
    up = [*range(27), *range(28, 40)]
    later, then = (four_weeks(*walker(days, up), INFECTED, "first") for days in (up, up[:27]))
    assert later.coverage == then.coverage == 46 * 27 / 1344


def test_modes_agree_with_vmdpy(bpm):
    expected, _, centres = VMD(bpm, 2000, 0, 5, 0, 1, 1e-7)
    modes, found = decompose(bpm)
    np.testing.assert_allclose(modes, expected, atol=0.01)
    np.testing.assert_allclose(found, centres[-1], atol=1e-5)


def test_known_tones_land_in_their_modes():
    tones = {1: (5, 4), 2: (10, 3), 3: (14, 2), 4: (19, 1)}  # cycles a day, amplitude
    found = features(
        60 + sum(size * np.cos(2 * np.pi * cycles * (DAYS + 1 / 96)) for cycles, size in tones.values())
    )
    assert found["mode_0_mean"] == pytest.approx(60)
    for mode, (cycles, size) in tones.items():
        names = [f"mode_{mode}_{name}" for name in ("frequency", "variance", "kurtosis", "correlation")]
        assert found[names].tolist() == pytest.approx(
            [cycles, size**2 / 2, -1.5, size / np.sqrt(30)], rel=0.01
        )


def test_a_cosine_has_one_term():
    terms = features(60 + 2 * np.cos(np.pi * 13 * (np.arange(1344) + 0.5) / 1344)).filter(regex="^dct")
    expected = np.zeros(45)
    expected[[0, 13]] = 60 * np.sqrt(1344), np.sqrt(2 * 1344)
    np.testing.assert_allclose(terms, expected, atol=1e-9)


def test_an_alternating_beat_has_closed_forms():
    found = features(np.tile([60.0, 75.0], 672))
    expected = {"mean_nn": 900, "sdnn": 100, "rmssd": 200, "pnn50": 1, "sd1": 200 / np.sqrt(2), "sd2": 0}
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=1e-3)


def test_divergences_moments_and_envelopes_agree_with_scipy(bpm):
    found, days, modes = features(bpm), (60_000 / bpm).reshape(28, 48), decompose(bpm)[0]
    densities = [stats.gaussian_kde(day)(np.linspace(days.min(), days.max(), 128)) for day in days]
    chances = [density / density.sum() + 1e-10 for density in densities]
    for gap in (1, 15, 27):
        diagonal = [stats.entropy(chances[day], chances[day + gap]) for day in range(28 - gap)]
        assert found[[f"kl_{gap}_mean", f"kl_{gap}_sd"]].tolist() == pytest.approx(
            [np.mean(diagonal), np.std(diagonal)]
        )
    np.testing.assert_allclose(found.filter(like="skewness"), stats.skew(modes, axis=1))
    energy = (modes[4] / np.abs(modes[4]).max()) ** 2
    cosine = np.sqrt(2 / 1344) * np.cos(np.pi * 9 * (np.arange(1344) + 0.5) / 1344)
    assert found["mode_4_envelope_dct_9"] == pytest.approx(-(energy * np.log(energy)) @ cosine)


def test_a_paced_heart_has_202_finite_features():
    assert np.isfinite(features(np.full(1344, 60.0))).sum() == 202


def test_symptoms_fall_in_phases_and_silence_is_not_health():
    rows = [("a", -1, "fever"), ("a", 27, "Chest Pain"), ("a", 28, "anosmia"), ("a", 84, "fatigue")]
    rows += [("b", 0, "None"), ("c", 83, "brain fogg")]
    surveys = pd.DataFrame([(who, INFECTED + day, what) for who, day, what in rows])
    people = pd.Index(["a", "b", "c"])
    answers = symptoms.by_phase(
        surveys.set_axis(["person_id", "date", "symptom"], axis=1), pd.Series(INFECTED, people)
    )
    expected = {
        "acute.chest_pain": [1, 0, np.nan],
        "acute.vomiting": [0, 0, np.nan],
        "post_acute.brain_fogg": [0, np.nan, 1],
        "post_acute.loss_of_smell": [1, np.nan, 0],
    }
    found = symptoms.symptom_features(answers, people, also=["acute.vomiting"])
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected, people))
    assert "Did you mean 'brain_fog'?" in symptoms.unknown_names_note(answers)[0]


def test_a_list_in_one_cell_is_refused():
    with pytest.raises(InputError, match="a row of its own"):
        symptoms.named(pd.DataFrame({"symptom": ["fever; brain fog"]}))
