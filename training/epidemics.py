"""Random courses of infection, on the log scale. Every range is a judgement, and none is fitted."""

import numpy as np

from training.dice import Dice


def _winter(dice: Dice) -> np.ndarray:
    """When in the year infections peak. Most people live in the north."""
    return np.where(dice.chance(0.72), dice.normal(-0.01, 0.045), dice.uniform())


def pandemic(dice: Dice, winter: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return infections and their severity, under waning immunity, new variants and changing caution."""
    season = 2 * np.pi * (dice.season - winter + 0.08)
    contact = dice.drift(dice.between(4, 30), dice.between(0.04, 0.2)) + dice.uniform(0, 0.35) * np.cos(
        season
    )
    log_r, generations = np.log(dice.between(1.3, 2.8)), dice.between(0.65, 1.4)
    waning, imported = 1 / dice.between(18, 120), dice.between(3e-7, 1e-4)
    alarm, strength, fatigue = dice.between(1e-4, 1e-2), dice.uniform(0.25, 0.8), dice.uniform(0, 0.08)
    tightening, easing = 1 / dice.between(2, 10), 1 / dice.between(3, 20)
    lockdown = dice.between(0.15, 0.65)  # how far below 1 caution can push the log of R
    arrivals = dice.random.random((dice.weeks, dice.worlds)) < 1 / dice.between(12, 60)
    arrivals &= dice.week[:, 0] > dice.uniform(15, 45)
    advantages = np.exp(np.exp(np.clip(dice.noise()[:, 0] * 0.55 - 0.9, -2, 0.25)))
    severities = 0.3 * dice.noise()[:, 0] + 0.15 - 1.8 * np.maximum(np.log(advantages) - 0.35, 0)
    vaccinated = (
        dice.chance(0.6)
        * dice.uniform(0, 0.03)
        * np.exp(-(((dice.week[:, 0] - dice.uniform(45, 100)) / 12) ** 2))
    )

    infected, susceptible = dice.between(1e-6, 1e-3), np.ones(dice.worlds, np.float32)
    caution, felt, variant, advantage, severity, change = np.zeros((6, dice.worlds), np.float32)
    logs, log_severities = np.empty((2, dice.weeks, 1, dice.worlds), np.float32)
    for week in range(dice.weeks):
        arrives = arrivals[week] & (variant == 0)
        variant = np.where(arrives, 0.005, variant)
        advantage, change = np.where(arrives, [advantages[week], severities[week]], [advantage, change])
        boost = 1 + variant * (advantage**generations - 1)
        variant = variant * advantage**generations / boost
        growth = np.exp(generations * (log_r + contact[week, 0] - caution)) * susceptible**generations * boost
        infected = np.minimum(infected * growth + imported, 0.1)
        susceptible = np.maximum(
            susceptible * (1 - vaccinated[week]) - infected + waning * (1 - susceptible), 0.05
        )
        logs[week], log_severities[week] = np.log(infected), severity + np.log1p(variant * np.expm1(change))
        alarm = alarm * (1 + fatigue * 0.97**week)
        felt += (infected * np.exp(log_severities[week, 0]) - felt) / 2
        wanted = np.minimum(strength * np.log1p(felt / alarm), log_r + lockdown) - caution
        caution += wanted * np.where(wanted > 0, tightening, easing)
        # A variant that has taken over keeps its edge: half as escape from immunity, the rest as spread.
        has_won = variant > 0.97
        edge = np.where(has_won, advantage, 1)
        escaped = np.minimum(susceptible * edge, (1 + susceptible) / 2)
        log_r = np.minimum(log_r + np.log(edge * susceptible / escaped), 1.7)
        susceptible, severity, variant = escaped, severity + has_won * change, variant * ~has_won
    return logs, np.maximum(log_severities, -3.5)


def endemic(dice: Dice, winter: np.ndarray) -> np.ndarray:
    """Return a winter wave and often a second one, which come early or late and large or small."""
    late = dice.swell(dice.between(60, 200), dice.between(15, 50), dice.between(1, 6))
    width, second = dice.uniform(3.5, 9), winter + dice.normal(0.62, 0.07)
    waves = dice.yearly(winter, width, late) + dice.chance(0.7) * dice.between(0.2, 1.5) * dice.yearly(
        second, width * dice.between(0.8, 1.4), late
    )
    floor = np.where(dice.chance(0.85), dice.between(0.07, 1), dice.between(0.01, 0.1))
    logs = np.log(floor + waves * np.exp(dice.swell(dice.between(50, 150), dice.between(10, 30), 0.35)))
    return logs + dice.swell(dice.between(18, 50), dice.between(6, 25), dice.between(0.08, 0.5))


def waves(dice: Dice) -> np.ndarray:
    """Return waves without a season."""
    return dice.swell(dice.between(17, 60), dice.between(6, 35), dice.between(0.25, 1.3))


def infections(dice: Dice) -> tuple[np.ndarray, np.ndarray]:
    """Return infections and severity: a pandemic, a settled disease, or one that turns into the other."""
    winter, kind = _winter(dice), dice.uniform()
    early, severity = pandemic(dice, winter)
    settled = np.where(dice.chance(0.6), endemic(dice, winter), waves(dice))
    settled += dice.swell(dice.between(150, 600), dice.between(25, 100), dice.between(0.1, 0.7))
    settled += dice.normal(-0.003, 0.005) * (dice.week - 120)
    settled += early[70:150].mean(axis=0) - settled[100:160].mean(axis=0) + dice.normal(-0.1, 0.4)
    turn = np.select([kind < 0.3, kind < 0.7], [1e4, dice.uniform(90, 170)], -1e4).astype(np.float32)
    part = dice.ramp(turn, 8)
    severity = (np.diff(severity, axis=0, prepend=severity[:1]) * (1 - part)).cumsum(axis=0)
    return early + part * (settled - early), severity
