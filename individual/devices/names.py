"""What the name of a file or folder says about whose it is and what it holds."""

import re
from functools import lru_cache

_MEASURE = r"r?hr|st|steps?|heart[-_ ]?rate"
_MAKER = r"apple[-_ ]?watch|aw|apple|fitbit|garmin"

# Vendors give these names to every wearer's export, and to the folders inside it.
VENDOR_PART = re.compile(r"(?i)global export data|physical activity|.*_googledata|di[-_]connect([-_].*)?")
VENDOR_FOLDER = re.compile(
    rf"(?i)apple_health_export|takeout([- ].*)?|(?-i:Fitbit)|myfitbitdata|google health|{VENDOR_PART.pattern[4:]}"
)
_BY_CONTENT = re.compile(
    r"(?i)(export(_cda)?|electrocardiograms|workout-routes|clinical-records|dailies|epochs|sleeps?|hrv|daily[_ ].*"
    rf"|(fitbit-)?activities-.*|udsfile_.*|((orig_)?(non)?({_MAKER})[-_])?({_MEASURE})|\d{{4}}-\d\d(-\d\d.*)?"
    rf"|(resting_)?({_MEASURE}|sleep|dailies|epochs)[-_ ]\d.*)( ?\(\d+\))?"
)

FITABASE_NAME = r"((?P<person>.+)_)?({})_(merged|\d{{8}}_\d{{8}})"
ANY_FITABASE = re.compile(
    FITABASE_NAME.format(r"heartrate_[a-z\d]+|(daily|hourly|minute|sleep|30second|activity|weight)[a-z]+"),
    re.IGNORECASE,
)
MYPHD_NAME = re.compile(r"(?i)orig_(non)?fitbit_(hr|st)\b")  # in a folder named after the person
_PERSON_THEN_MEASURE = re.compile(rf"(?i)(?P<person>.+?)([-_]({_MAKER}))?[-_]({_MEASURE})(_longterm)?")
_CODE = re.compile(r"([A-Z]{1,4}[-_ ]?|sub-)\d{2,}")


def stem(name: str) -> str:
    return re.sub(
        r"(?i)\.(zip|xml|json|[ct]sv(\.gz)?|txt|parquet|pq|xls[xm]?|ods|tgz|tar\.gz|fit)$", "", name
    )


def holds_readings(file_name: str) -> bool:
    """Return whether the name promises heart rate or steps, as in `A17_hr.csv`."""
    return bool(re.fullmatch(rf"(?i)(.*[-_ ])?({_MEASURE})(_intraday|_minute_level)?", stem(file_name)))


@lru_cache(maxsize=4096)
def person_named(name: str) -> str | None:
    """Return whom a file or folder is named after, or None if anyone's could have that name."""
    bare = stem(name)
    if bare != name and (match := ANY_FITABASE.match(bare)):
        return match["person"]
    if VENDOR_FOLDER.fullmatch(bare) or _BY_CONTENT.fullmatch(bare):
        return None
    match = _PERSON_THEN_MEASURE.fullmatch(bare) if bare != name else None
    return (match["person"] if match else bare).encode(errors="replace").decode().strip() or None


def code_in(name: str) -> str | None:
    """Return the study's code in a name such as `P017`, `A0KX894_hr.csv` or Fitabase's, or None."""
    if (person := person_named(name)) is None:
        return None
    if name != stem(name) and ANY_FITABASE.match(name):
        return person
    # Before a measure, MyPHD's first codes are any seven capitals and digits. "january_hr.csv" is no code.
    is_before_measure = person != stem(name) and re.search(r"\d|^[A-Z]{7}$", person)
    return person if is_before_measure or _CODE.fullmatch(person) else None


def same_scheme(first: str, second: str) -> bool:
    """Return whether two codes differ only in their digits. P01 is not P02, but may be a study's name for P355472."""
    return re.sub(r"\d", "0", first) == re.sub(r"\d", "0", second)


def device_named(text: str) -> str:
    makers = {"fitbit": r"(?<!non)fitbit", "garmin": "garmin", "apple": r"apple|iphone|\baw_"}
    return next((maker for maker, pattern in makers.items() if re.search(pattern, text.lower())), "")
