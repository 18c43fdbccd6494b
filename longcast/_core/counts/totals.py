"""Find the rows of a table that only add up others, or copy one, as a nation and its regions do among clinics.

Independent counts differ by at least Poisson noise. So a total is a row that is about the sum of some others, and
that moves with them more closely than chance allows, given how many sums were tried.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from longcast._core.names import may_name_a_total, names_a_statistic, names_a_total, names_a_whole

MIN_EVIDENCE = math.log(
    100
)  # the log of the odds against chance, after allowing for the sums that were tried
MAX_MISFIT = 0.25  # as a share of the variance between independent counts
RATIOS = (0.9, 4 / 3)  # of a total to its parts: suppressed parts may be overstated, and a quarter unassigned
MAX_SEARCHED = 400  # places, or dates; more dates are added up in runs
PLACES_PER_DATE = 5  # past this, too many mixes of places match any other
MAX_MISSES = 20
MAX_STARTS = 2  # later dates from which the search is made again
MAX_COMBINED = 26  # rows of which every combination is tried


@dataclass
class Totals:
    sums: list[int] = field(default_factory=list)
    copies: dict[int, int] = field(default_factory=dict)  # each with the row that it repeats
    unconfirmed: list[int] = field(
        default_factory=list
    )  # these look like sums, but the figures don't show it
    exceeded: int | None = None  # a grand total that the remaining rows add up to far more than


def _misfit(total: np.ndarray, parts: np.ndarray, is_named: bool = False) -> np.ndarray:
    """Return the squared gap between a total and its scaled parts at each date, in units of chance.

    Either may have a leading axis of candidates. A date at which both are zero is NaN.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = total.sum(axis=-1, keepdims=True) / parts.sum(axis=-1, keepdims=True)
        chance = np.where(total + parts > 0, total + ratio**2 * parts, np.nan)
        if not is_named:
            # A clinic that is limited by its slots hardly moves, so it can't be seen to move with anything.
            chance = np.minimum(chance, 2 * total.var(axis=-1, keepdims=True) + 1e-9)
        return np.asarray(((total - ratio * parts) ** 2 + 1 / 12) / chance)


def _log_choices(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def _evidence(total: np.ndarray, parts: np.ndarray, is_named: bool = False, dispersion: float = 1) -> float:
    """Return minus the log of a bound on the chance that independent counts come this close.

    It may set aside the worst tenth of the dates, at which a part was missing or late.
    """
    used = total + parts > 0
    total, parts, best = total[used], parts[used], 0.0
    if not (total.any() and parts.any()):
        return best
    closest = np.argsort(_misfit(total, parts, is_named), kind="stable")
    for aside in {0, len(total) // 10}:
        kept = closest[: len(total) - aside]
        misfit = _misfit(total[kept], parts[kept], is_named).sum() / max(len(kept) - 1, 1) / dispersion
        if misfit <= MAX_MISFIT:
            bound = (len(kept) - 1) / 2 * (misfit - 1 - math.log(misfit))
            best = max(best, bound - _log_choices(len(total), aside))
    return best


def _halves(parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return parts[::2].sum(axis=0), parts[1::2].sum(axis=0)


def _adds_up(total: np.ndarray, parts: np.ndarray, tries: float = 0, is_named: bool = False) -> bool:
    """Return whether `total` is the sum of the rows of `parts`. `tries` is the log of how many sums were tried."""
    summed = parts.sum(axis=0)
    is_exact = np.array_equal(total, summed)
    if is_named and is_exact:
        return True
    is_sized = RATIOS[0] * summed.sum() <= total.sum() <= RATIOS[1] * summed.sum()
    if not (
        is_sized
        and (is_named or len(parts) > 1)
        and _evidence(total, summed, is_named) > MIN_EVIDENCE + tries
    ):
        return False
    # Scaled copies of one curve add up to each other by coincidence, though not exactly once they are rounded.
    are_copies = np.allclose(parts[0] * summed.sum(), summed * parts[0].sum())
    return is_named or (not are_copies and (is_exact or _evidence(*_halves(parts)) < 2 * MIN_EVIDENCE))


def find_totals(
    grid: np.ndarray, names: Sequence[str], regions: Collection[int] = (), own: Collection[int] = ()
) -> Totals:
    """Search a grid of place × date, in which NaN is unknown.

    `regions` are rows that a hierarchy puts above others, and `own` those that the user says are no totals.
    """
    totals = Totals()
    # A sum or a copy that was added to the table later is one only from its first figure on.
    starts = np.isfinite(grid).argmax(axis=1)
    largest = np.argsort(-np.fmax(grid, 0).sum(axis=1, where=np.isfinite(grid)) / (grid.shape[1] - starts))
    for start in [start for start in dict.fromkeys(starts[largest[:MAX_MISSES]].tolist()) if start][
        :MAX_STARTS
    ]:
        since = _search(grid[:, start:], names, regions, own, Totals())
        totals.sums += [i for i in since.sums if starts[i] == start]
        for pair in since.copies.items():
            original, copy = sorted(pair, key=starts.__getitem__)
            if starts[original] < starts[copy] == start and copy not in own:
                totals.copies[copy] = original
    return _search(grid, names, regions, own, totals)


def _search(
    grid: np.ndarray, names: Sequence[str], regions: Collection[int], own: Collection[int], totals: Totals
) -> Totals:
    named = np.array([i in regions or may_name_a_total(name) for i, name in enumerate(names)])
    named[list(own)] = False
    totals.copies |= _copies(grid, named, own)
    counts = _comparable(grid)
    sizes, gone = counts.sum(axis=1), {*totals.sums, *totals.copies}
    left = [i for i in np.lexsort((~named, -sizes)).tolist() if i not in gone and sizes[i] > 0]

    def remove(rows: Sequence[int]) -> bool:
        rows = [i for i in rows if i not in own and i in left]
        totals.sums += rows
        left[:] = [i for i in left if i not in rows]
        return bool(rows)

    def remove_grand_total() -> bool:
        """Try the largest row and each named one against all the others, which spares a search if it fits."""
        for i in [i for i in left if named[i] or i == left[0]][:MAX_MISSES]:
            parts = [j for j in left if j != i and not (named[i] and names_a_total(names[j]))]
            if parts and _adds_up(counts[i], counts[parts], 0 if named[i] else MIN_EVIDENCE, named[i]):
                return remove([i])
        return False

    if not remove_grand_total() or named[left].any():
        while remove([left[i] for i in _sums_of_some(counts[left], named[left])]):
            pass
        if not (
            len(left) < 2
            or remove_grand_total()
            or remove([left[i] for i in _exact_levels(counts[left], counts[totals.sums])])
        ):
            levels, is_exact = _whole_levels(counts[left], counts[totals.sums])
            if is_exact:
                remove([left[i] for i in levels])
            elif len(left) > counts.shape[1]:  # too many for the search by parts to be sure of
                totals.unconfirmed += [left[i] for i in levels if left[i] not in own]
    totals.sums += [
        i for i in np.flatnonzero(sizes == 0).tolist() if names_a_total(names[i]) and left and i not in own
    ]
    _judge_the_rest(totals, counts, names, named, [i for i in left if i not in own], left)
    return totals


def _judge_the_rest(
    totals: Totals,
    counts: np.ndarray,
    names: Sequence[str],
    named: np.ndarray,
    open_rows: Sequence[int],
    left: Sequence[int],
) -> None:
    """Find what the search could not confirm, but what would be unsafe to keep."""
    whole = counts[left].sum(axis=0)
    subtotals = sum(name.lower().endswith(" total") for name in names)
    for i in open_rows if len(left) > 1 else ():
        if i in totals.unconfirmed or not (named[i] or i == left[0] or names_a_statistic(names[i])):
            continue
        others = whole - counts[i]
        is_above = np.mean(counts[i] >= others) > 0.9
        is_close = is_above and counts[i].sum() <= RATIOS[1] * others.sum()
        is_subtotal = subtotals > 1 and names[i].lower().endswith(" total")
        is_suspect = named[i] or _shadows(counts[i], counts[left[1:]])
        if (
            (names_a_total(names[i]) and (i == left[0] or not names[i].lower().startswith("all ")))
            or names_a_statistic(names[i])
            or is_subtotal
            or (is_above and names_a_whole(names[i]))
            or (is_close and is_suspect)
        ):
            totals.unconfirmed.append(i)
    for i in totals.sums:
        is_grand = names_a_total(names[i]) and "sub" not in names[i].lower()
        # England may stand above its regions, and beside Wales.
        most = 1 / RATIOS[0] if is_grand else RATIOS[1] if names_a_whole(names[i]) else np.inf
        if counts[i].any() and whole[counts[i] > 0].sum() > most * counts[i].sum():
            totals.exceeded = i


def _shadows(total: np.ndarray, parts: np.ndarray) -> bool:
    """Return whether a row follows the others' sum more closely than is likely, or than they follow each other.

    A real total does so even where what is unassigned comes in lumps that Poisson noise can't explain.
    """
    summed = parts.sum(axis=0)
    if len(parts) < 2 or not parts[1::2].any():
        return False
    if _evidence(*_halves(parts)) > 2 * MIN_EVIDENCE:
        return False
    dispersion = max(float(np.nanmean(_misfit(*_halves(parts)))), 1)
    return (
        _evidence(total, summed) > MIN_EVIDENCE / 2
        or _evidence(total, summed, dispersion=dispersion) > 2 * MIN_EVIDENCE
    )


def _comparable(grid: np.ndarray) -> np.ndarray:
    """Return counts without unknowns: leave out dates with gaps if most have none, and add up runs of dates."""
    known = np.isfinite(grid)
    has_begun = np.maximum.accumulate(known, axis=1)
    is_whole = ~(has_begun & ~known).any(axis=0) & known[np.nansum(grid, axis=1).argmax()]
    counts = np.fmax(grid[:, is_whole] if is_whole.mean() >= 0.5 else grid, 0)
    return np.add.reduceat(counts, np.arange(0, counts.shape[1], -(-counts.shape[1] // MAX_SEARCHED)), axis=1)


def _copies(grid: np.ndarray, named: np.ndarray, own: Collection[int]) -> dict[int, int]:
    """Return the rows that equal an earlier one exactly, in more changing figures than chance would match."""
    first: dict[bytes, int] = {}
    copies, filled = {}, np.nan_to_num(grid, nan=-1)
    for i in [*own, *np.argsort(named, kind="stable").tolist()]:
        if (original := first.setdefault(filled[i].tobytes(), i)) != i and i not in own:
            values, uses = np.unique(grid[i][grid[i] > 0], return_counts=True)
            spread = np.minimum(values, np.nanvar(grid[i]) if len(values) else 0)
            # Its commonest figure may be a limit that both clinics share.
            evidence = np.log1p(4 * np.pi * spread) / 2 @ np.where(uses == uses.max(initial=0), 1, uses)
            if evidence > 2 * MIN_EVIDENCE + 2 * math.log(len(grid)):
                copies[i] = original
    return copies


def _sums_of_some(counts: np.ndarray, named: np.ndarray) -> list[int]:
    """Return the rows that are the sum of some smaller ones. `counts` has the largest first."""
    places, dates = counts.shape
    if not 1 < places <= MAX_SEARCHED:
        return []
    scaled = counts / np.sqrt(np.fmax(counts.sum(axis=0), 1))
    # One factorisation shows what all the smaller rows can't explain of each, which rules most rows out.
    unexplained, spare = np.zeros(places), dates - np.arange(places)[::-1]
    diagonal = np.diag(np.linalg.qr(scaled[::-1].T, "r")) ** 2
    unexplained[places - len(diagonal) :] = diagonal[::-1]
    chance = counts.sum(axis=1) / counts.sum() * np.maximum(spare, 1)
    is_open = named | (
        (unexplained <= 2 * MAX_MISFIT * chance) & (places - np.arange(places) <= PLACES_PER_DATE * dates)
    )
    found: list[int] = []
    gram = scaled @ scaled.T
    for tried, i in enumerate(np.flatnonzero(is_open[:-1] & (named | (spare < dates - 1))[:-1])):
        if tried - len(found) > MAX_MISSES and not named[i]:
            continue
        is_part = _mixture(gram[i + 1 :, i + 1 :], gram[i, i + 1 :], dates) > 0.5
        # With more places than dates, many mixtures fit, though only one sum of whole rows does.
        if spare[i] <= 0 and (exact := _exact_parts(counts[i], counts[i + 1 :])).any():
            is_part = exact
        tries = _log_choices(len(is_part), is_part.sum()) + (
            0 if named[i] else math.log(places) + MIN_EVIDENCE / 2
        )
        if is_part.any() and _adds_up(counts[i], counts[i + 1 :][is_part], tries, named[i]):
            found.append(int(i))
    return found


@cache
def _combinations(count: int) -> np.ndarray:
    """Return every choice among `count` things, as a row of 0s and 1s, the smallest choices first."""
    choices = np.arange(1 << count)[:, None] >> np.arange(count) & 1
    return choices[np.argsort(choices.sum(axis=1), kind="stable")]


def _exact_parts(total: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the fewest rows that add up to `total` at every date, of the largest that fit within it.

    Each row becomes one number, and the sums of one half of them are looked up among those of the other half.
    """
    fitting = np.flatnonzero((counts <= total).all(axis=1))[:MAX_COMBINED]
    weights = np.random.default_rng(0).integers(1 << 62, size=len(total))
    halves = np.array_split(fitting, 2)
    choices = [_combinations(len(half)) for half in halves]
    first, second = (
        own @ (counts[half].astype(np.int64) @ weights) for own, half in zip(choices, halves, strict=True)
    )
    _, *matches = np.intersect1d(total.astype(np.int64) @ weights - first, second, return_indices=True)
    found = np.hstack([own[match] for own, match in zip(choices, matches, strict=True)])
    is_part = np.zeros(len(counts), bool)
    is_part[fitting] = min(found, key=np.sum, default=False)
    return is_part if np.array_equal(is_part @ counts, total) else np.zeros_like(is_part)


def _exact_levels(counts: np.ndarray, found: np.ndarray) -> list[int]:
    """Return the rows that, with sums already `found`, add up exactly to all the others once or twice over."""
    for levels in (1, 2):
        is_sum = _exact_parts((levels * counts.sum(axis=0) - found.sum(axis=0)) / (levels + 1), counts)
        rest, tries = counts[~is_sum], _log_choices(len(counts), is_sum.sum())
        if 0 < is_sum.sum() < len(rest) and _adds_up(rest.sum(axis=0), rest, tries + MIN_EVIDENCE / 2):
            return np.flatnonzero(is_sum).tolist()
    return []


def _mixture(gram: np.ndarray, products: np.ndarray, most: int) -> np.ndarray:
    """Return least-squares weights that are not negative, by an active set of at most `most` rows.

    scipy has this, but importing it takes longer than all the rest of a small table's reading.
    """
    weights, sizes = np.zeros(len(gram)), np.sqrt(np.diag(gram))
    for _ in range(3 * len(gram)):
        gains = (products - gram @ weights) / sizes
        active = np.union1d(np.flatnonzero(weights), gains.argmax())
        if gains.max() < 1e-7 * (products / sizes).max() or len(active) > most:
            break
        while len(active):
            old = weights[active]
            new = np.linalg.solve(
                gram[np.ix_(active, active)] + np.diag(1e-12 * sizes[active] ** 2), products[active]
            )
            # Go toward the new weights until one reaches zero, and drop that one.
            shares = np.where(new < 0, old / (old - new + 1e-300), 1)
            weights[active] = np.where(
                (new < 0) & (shares == shares.min()), 0, old + shares.min() * (new - old)
            )
            if (new >= 0).all():
                break
            active = active[weights[active] > 0]
    return weights


def _whole_levels(counts: np.ndarray, found: np.ndarray) -> tuple[list[int], bool]:
    """Return large rows that, with sums already `found`, add up to all the others once or several times over.

    This finds the regions among more places than a search for each one's parts could handle. It starts from the
    largest rows, and moves one row at a time while the better fit pays for the longer description. Only if
    they add up exactly, which is also returned, is it sure that no true place is among them.
    """
    size, whole = min(len(counts) // 2, MAX_SEARCHED // 2), counts.sum(axis=0)
    rows, cost = np.vstack([counts[:size], found]), math.log(size + len(found)) + MIN_EVIDENCE / 2

    def lengths(choices: np.ndarray) -> np.ndarray:
        runs = np.diff(choices[..., :size], append=False).sum(axis=-1)
        return np.asarray(cost * (runs + (~choices[..., size:]).sum(axis=-1)))

    def scores(choices: np.ndarray) -> np.ndarray:
        above, rest = choices @ rows, whole - choices[:, :size] @ rows[:size]
        misfit = np.nan_to_num(_misfit(above, rest), nan=0, posinf=0).mean(axis=1)
        fit = -counts.shape[1] / 2 * np.log(misfit + 1e-12) - lengths(choices)
        return np.where(above.sum(axis=1) >= RATIOS[0] * rest.sum(axis=1), fit, -np.inf)

    choices = np.hstack([np.tri(size + 1, size, -1, bool), np.ones((size + 1, len(found)), bool)])
    chosen, best = choices[0], -np.inf
    while (score := scores(choices)).max() > best:
        chosen, best = choices[score.argmax()], score.max()
        choices = chosen ^ np.eye(len(rows), dtype=bool)
    sums = np.flatnonzero(chosen[:size])
    above, rest = chosen @ rows, np.delete(counts, sums, axis=0)
    levels = max(round(above.sum() / rest.sum()), 1)
    adds_up = len(sums) > 0 and _adds_up(above / levels, rest, float(lengths(chosen)))
    return sums.tolist() if adds_up else [], bool(np.mean(above == levels * rest.sum(axis=0)) > 0.5)
