"""Read the inputs that the options name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TypeVar

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import CASES, Archive, read_counts
from longcast._core.counts.source_rows import with_earlier_runs
from longcast._core.delay import Delay, read_delay
from longcast._core.errors import InputError, listing
from longcast._core.options import as_tuple
from longcast._core.risk import read_risk
from longcast._core.tables import matching_columns
from longcast._core.tables.dates import option_date
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Model
from longcast.options.forecast import ForecastOptions
from longcast.options.modelling import ModellingOptions

Chosen = TypeVar("Chosen", bound=ModellingOptions)


def optional_date(value: object, name: str) -> date | None:
    return None if value is None else option_date(value, name)


def optional_period(task: Task, value: object, name: str) -> pd.Period | None:
    return None if value is None else task.archive.period(option_date(value, name))


def cut_at_as_of(task: Task, options: ForecastOptions) -> Panel:
    """Return what was known on the as-of date, up to the origin, for the locations that had opened by then."""
    origin, as_of = optional_period(task, options.origin, "origin"), optional_date(options.as_of, "as_of")
    panel = task.panel(origin, as_of)
    if not (panel.unusable and panel.histories):
        return panel
    latest = task.archive.at()
    is_known = np.isfinite(task.reported_target(latest))
    opens_later = is_known.any(axis=1) & ~is_known[:, latest.periods <= panel.origin].any(axis=1)
    if not opens_later.any():
        return panel
    names = np.array(latest.locations, object)
    panel = replace(task, archive=task.archive.subset(names[~opens_later])).panel(origin, as_of)
    panel.notices.note(
        f"The forecast leaves out {listing(names[opens_later], 5)}, whose figures start after "
        f"{calendar.period_label(panel.origin)}."
    )
    return panel


def read_task(options: ModellingOptions, models: Iterable[Model], columns: Iterable[str] = ()) -> Task:
    """Read every input. Beside `columns`, it takes those that the models ask for."""
    return read_task_and_extras(options, models, columns)[0]


def read_task_and_extras(
    options: ModellingOptions,
    models: Iterable[Model],
    columns: Iterable[str] = (),
    extras: Sequence[str] = (),
    releases: Mapping[date, pd.DataFrame] | None = None,
) -> tuple[Task, Archive | None]:
    """Read the task, and an archive that has the columns matching `extras` too. These never reach a model.

    `releases` are the `source_rows` of a schedule's earlier runs, by their day.
    """
    delay = read_delay(options.delay) if isinstance(options.delay, str | os.PathLike) else options.delay
    if not isinstance(delay, Delay | None):
        raise InputError(f"{option('delay')} must be the path of a delay.json, or a Delay.")
    risk = None if options.risk is None else read_risk(options.risk, options.parsing)
    extra = [*columns, *(column for model in models for column in model.columns())]
    if risk:
        extra += [f"{CASES}.{factor}.*" for factor in risk.rows.columns]
    has_level = any(source is not None for source in (options.share, delay, risk))
    whole = read_counts(as_tuple(options.counts), options, [*extra, *extras], cases_alone=has_level)
    found = set(matching_columns(whole.series, *extras)) - {whole.target, *whole.drivers}
    apart = found - set(matching_columns(found, *extra))
    archive = replace(whole, feeds=[feed for feed in whole.feeds if feed.series not in apart])
    if releases:
        today = optional_date(getattr(options, "as_of", None), "as_of") or date.today()
        archive = with_earlier_runs(archive, releases, today)
    if risk and not archive.driver:
        raise InputError(
            f"{option('risk')} weighs infections, so it needs cases. Add covid_cases, or name a {option('driver')}."
        )
    since = optional_date(options.since, "since")
    task = Task(
        archive,
        horizon=options.horizon,
        since=since,
        incomplete=options.incomplete,
        delay=delay,
        share=options.share,
        risk=risk,
        seed=options.seed,
        nouns={name: options.noun_of(name) for name in archive.watched},
    )
    return task, whole if found else None


def mark_simulated(options: Chosen, task: Task) -> Chosen:
    """Set `simulated` if the counts say that they are."""
    return replace(options, simulated=True) if task.archive.simulated else options
