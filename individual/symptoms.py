"""The symptoms table and its wordings, as risk, triage and severity all read them."""

import difflib
import re
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from longcast._core import schemas
from longcast._core.errors import InputError, counted
from longcast._core.tables import Column
from longcast._core.tables.numbers import parse_flag
from longcast._individual.study import Study

NO_SYMPTOMS = "none"
SMELL_OR_TASTE = ("loss_of_smell", "loss_of_taste")

# Some surveys export a row for every question, with its answer.
PRESENT = Column("present", "flag", optional=True, aliases=("response", "answer"))
_SURVEYS = replace(schemas.SYMPTOMS, columns=(*schemas.SYMPTOMS.columns, PRESENT))

# Each name, and other words for it. The lists are model-compiled and not clinically validated.
VOCABULARY = {
    NO_SYMPTOMS: "no symptoms, none of the above, asymptomatic",
    "chest_pain": "",
    "vomiting": "vomit, nausea vomiting, nausea or vomiting, nausea and vomiting",
    "sweating": "sweats, excessive sweating, night sweats, chills or night sweats",
    "memory_loss": "memory, memory issues, memory problems, forgetfulness",
    "brain_fog": "cognitive dysfunction",
    "palpitations": "heart palpitations",
    "loss_of_smell": "smell, smell loss, altered smell, anosmia, hyposmia, parosmia",
    "loss_of_taste": "taste, taste loss, altered taste, ageusia, dysgeusia",
    "shortness_of_breath": "breathlessness, dyspnea, dyspnoea",
    "fatigue": "tiredness",
    "post_exertional_malaise": "pem",
    "dizziness": "lightheadedness",
    "muscle_aches": "myalgia, muscle pain, body aches",
    "congestion": "runny nose, nasal congestion",
    "sleep_problems": "insomnia",
    "diarrhea": "diarrhoea",
    "cough": "chronic cough, persistent cough",
    "thirst": "excessive thirst",
    "gastrointestinal_symptoms": "gastrointestinal, gi, gi symptoms",
    "sexual_changes": "sexual desire or capacity, changes in sexual desire or capacity, sexual dysfunction",
    "abnormal_movements": "tremor, tremors",
    "snoring_or_sleep_apnoea": "snoring, sleep apnea, sleep apnoea, snoring or sleep apnea",
    **dict.fromkeys(["fever", "chills", "sore_throat", "headache", "nausea", "joint_pain", "bloating"], ""),
    **dict.fromkeys(["abdominal_pain", "constipation", "loss_of_appetite", "rash", "tinnitus"], ""),
    **dict.fromkeys(["anxiety", "depression"], ""),
}
_EITHER_SENSE = (
    "smell taste, smell or taste, smell taste change, smell or taste change, loss of smell or taste, "
    "loss of taste or smell, loss of or change in smell or taste"
)
_DENIALS = ("none", "absent", "denied", "denies", "never", "not present", "not at all")
_DOUBT = re.compile(r"\b(no|not|never|denied|absent|unknown|unsure|maybe|resolved|gone|n a|na|don t)\b")
_ANSWERED = re.compile(r"(?P<symptom>.+?)\s*(?:[(\[:=]|\s[-–]\s)\s*(?P<answer>[\w ]+)[)\]]?")
_BRACKETS = re.compile(r"\(.*?\)")


def plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


_WORDINGS: dict[str, tuple[str, ...]] = {
    plain(words): (name,)
    for name, others in VOCABULARY.items()
    for words in (name, *others.split(", "))
    if words
} | dict.fromkeys(_EITHER_SENSE.split(", "), SMELL_OR_TASTE)
_UNSPACED = {words.replace(" ", ""): names for words, names in _WORDINGS.items()}


def _listed(text: str) -> tuple[str, ...]:
    return _UNSPACED.get(plain(text).replace(" ", ""), ())


def meanings(text: str) -> tuple[str, ...]:
    """Return the names meant by 'Brain_Fog', 'Chest pain (sharp)' or 'Smell / taste'. Unknown words have none."""
    remarks = map(plain, _BRACKETS.findall(text))
    # "(yes/no)" is the question's form, but "(not sure)" may undo the symptom.
    if any(_DOUBT.search(remark) and "yes" not in remark.split() for remark in remarks):
        return ()
    bare = _BRACKETS.sub("", text)
    return _listed(bare) or tuple(sorted({name for part in bare.split("/") for name in _listed(part)}))


def _as_answered(text: str) -> str:
    """Read 'cough (no)' as none, and 'cough: yes' as cough."""
    match = _ANSWERED.fullmatch(text)
    if not match:
        return text
    answer = plain(match["answer"])
    present = False if answer in _DENIALS else parse_flag(answer)
    return text if present is None else match["symptom"] if present else NO_SYMPTOMS


def read_symptoms(study: Study, may_be_empty: bool = False) -> pd.DataFrame:
    """Return each row's `person_id`, `date` and `symptom` as worded, or `NO_SYMPTOMS`.

    A no shows only that the survey was answered, and a blank not even that.
    """
    rows = study.read(_SURVEYS, may_be_empty)
    if "present" in rows:
        if blanks := int(rows["present"].isna().sum()):
            study.notices.note(f"symptoms: left out {counted(blanks, 'row')} with neither a yes nor a no.")
        rows = rows.dropna(subset="present")
        rows = rows.assign(symptom=rows["symptom"].where(rows["present"], NO_SYMPTOMS))
    answers = {text: _as_answered(text) for text in rows["symptom"].unique()}
    answers |= {text: NO_SYMPTOMS for text, words in answers.items() if meanings(words) == (NO_SYMPTOMS,)}
    return rows[["person_id", "date"]].assign(symptom=rows["symptom"].map(answers).astype(object))


def resembled(text: str, among: Collection[str]) -> str | None:
    """Return which of these names is within the text, or a slip away from it. A listed wording is no near miss."""
    if _listed(text):
        return None
    wordings = {plain(name): name for name in sorted(among)}
    wordings |= {words: name for words, names in _WORDINGS.items() for name in names if name in among}
    inside = [words for words in wordings if f" {words} " in f" {plain(text)} "]
    close = inside or difflib.get_close_matches(plain(text), wordings, n=1, cutoff=0.85)
    return wordings[close[0]] if close else None


def near_miss(study: Study, texts: pd.Series, text: str, name: str, use: str) -> InputError:
    return InputError(
        f"{study.table(schemas.SYMPTOMS).name}, row {(texts == text).idxmax()}: '{text[:60]}' would not count "
        f"in {use}, but resembles '{name}'. Write that name, one symptom to a row, or reword it if it is "
        "something else."
    )
