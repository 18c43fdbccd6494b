"""What age and sex alone predict. Every per-person model is shown beside this."""

import re

import numpy as np
import pandas as pd

from longcast._core import schemas
from longcast._core.tables.schema import header_key
from longcast._individual.study import Study

BASELINE, BASELINE_TITLE = "age_and_sex", "Age and sex"

_AGE_COLUMNS = ("age", "ageyears", "agegroup", "agerange", "ageband", "yearofbirth", "birthyear")
_SEX_COLUMNS = ("sex", "gender", "sexatbirth")


def age_and_sex(people: pd.DataFrame) -> pd.DataFrame:
    """Return standardised age, its square, and a column for each sex. There are none if neither is known."""
    columns = {header_key(str(name)): cells.dropna().astype(str) for name, cells in people.items()}
    age, sex = (
        next((columns[name] for name in names if name in columns), None)
        for names in (_AGE_COLUMNS, _SEX_COLUMNS)
    )
    traits = pd.DataFrame(index=people.index)
    if age is not None:
        traits["age"] = age.map({text: _years(text) for text in age.unique()}).astype(float)
        traits["age_squared"] = (traits["age"] - traits["age"].mean()) ** 2
    if sex is not None:
        traits = traits.join(
            pd.get_dummies(sex.str.strip().str.casefold().str[:1], prefix="sex", dtype=float)
        )
    traits = traits.loc[:, traits.nunique() > 1]
    return ((traits - traits.mean()) / traits.std()).fillna(0)


def _years(text: str) -> float:
    """Return the age in '47', the middle of '40-49', or the start of '65+'."""
    numbers = [float(number.replace(",", ".")) for number in re.findall(r"\d+(?:[.,]\d+)?", text)]
    return float(np.mean(numbers)) if numbers else np.nan


def baseline_traits(
    study: Study, people: pd.Index, participants: pd.DataFrame | None = None
) -> np.ndarray | None:
    """Return the baseline's inputs for each of `people`, or None with a note."""
    if participants is None:
        participants = study.participants() if study.has(schemas.PARTICIPANTS) else pd.DataFrame()
    traits = age_and_sex(participants.reindex(people.unique()))
    if traits.empty:
        study.notices.note(
            "To see what age and sex alone predict, give participants the columns age and sex."
        )
        return None
    return traits.loc[people].to_numpy()


def predict_from_traits(traits: np.ndarray, outcomes: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Fit to the rows `train`, and return every row's chance of a yes-or-no outcome, or its expected score."""
    from sklearn.linear_model import LogisticRegression, Ridge

    if outcomes.dtype == bool:
        return LogisticRegression().fit(traits[train], outcomes[train]).predict_proba(traits)[:, 1]
    return Ridge().fit(traits[train], outcomes[train]).predict(traits)
