"""`longcast run --check`: open what a run would, and neither forecast nor write."""

from pathlib import Path

from longcast.pipeline.choose_models import models_from
from longcast.pipeline.load import cut_at_as_of, read_task
from longcast.planning.inputs import read_planning_inputs
from longcast.scheduled import after, chain, feeds, steps
from longcast.scheduled.run_file import RunFile
from longcast.scheduled.store import sound_run, stored_runs


def check(job: RunFile) -> tuple[list[str], list[str]]:
    """Return notes, and the problems that a run would report."""
    settings = job.settings
    runs = stored_runs(job.out)
    job.check_follows(next(reversed(runs), None))
    job.compared_run(runs)
    if settings.after:
        after.check_program(settings, job.run_file)
    models = models_from(settings.model, settings.variants)
    options = {step: steps.arguments(step, settings, job.place) for step in chain.chosen_steps(settings)}
    if "risk_predict" in options:
        from longcast._individual.risk.model import RiskModel

        RiskModel.load(options["risk_predict"]["model"])
    if "cohort" in options:
        _open_records(settings.records, options["cohort"].get("schema"))
        return ["The records were opened but not counted, so their age is not known until a run."], []
    forecast = job.forecast_options(chain.Prepared())
    task = read_task(forecast, models)
    panel = cut_at_as_of(task, forecast)
    sound = sound_run(runs, job.reading(job.inputs()))
    read_planning_inputs(forecast, task, panel, sound.schedule.forecast.locations if sound else ())
    ages = feeds.ages_of(task, panel, feeds.prediction_dates(task, forecast), settings, job.place)
    fresh = [age.describe(job.day) for age in ages if age.fresh_through >= job.day]
    return [*panel.notices.notes, *fresh], [*feeds.stale(ages, job.day), *panel.notices.banners]


def _open_records(records: str | Path, schema: str | None) -> None:
    from longcast._cohort.build import is_omop
    from longcast._cohort.stores import open_store

    with open_store(records, schema) as store:
        is_omop(store)  # raises if it holds neither kind of tables
