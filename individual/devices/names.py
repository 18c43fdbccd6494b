"""What the name of a file or folder says about whose it is and what it holds."""

import re

from longcast._individual.devices.layouts import FITABASE

_MEASURE = r"r?hr|st|steps?|heart[-_ ]?rate"
_MAKER = r"apple[-_ ]?watch|aw|apple|fitbit|garmin"
# The names that vendors give: every person's export has the same one.
_VENDORS = re.compile(
    r"(?i)(export(_cda)?|apple_health_export|takeout(-\d{8}T.*)?|(?-i:Fitbit)|myfitbitdata|google health"
    r"|electrocardiograms|workout-routes|clinical-records|dailies|epochs|sleeps?|hrv|daily[_ ].*"
    rf"|(fitbit-)?activities-.*|((orig_)?(non)?({_MAKER})[-_])?({_MEASURE})|\d{{4}}-\d\d(-\d\d)?"
    rf"|(resting_)?({_MEASURE}|sleep|dailies|epochs)[-_ ]\d.*)( ?\(\d+\))?"
)
TAKEOUT_PART = re.compile(r"(?i)global export data|.*_googledata")
_PERSON_THEN_MEASURE = re.compile(rf"(?i)(?P<person>.+?)([-_]({_MAKER}))?[-_]({_MEASURE})(_longterm)?")


def stem(name: str) -> str:
    return re.sub(
        r"(?i)\.(zip|xml|json|[ct]sv(\.gz)?|txt|parquet|pq|xls[xm]?|ods|tgz|tar\.gz|fit)$", "", name
    )


def is_vendors(name: str) -> bool:
    return bool(_VENDORS.fullmatch(name))


def holds_readings(file_name: str) -> bool:
    """Whether the name promises heart rate or steps, as in `A17_hr.csv`."""
    return bool(re.fullmatch(rf"(?i)(.*[-_ ])?({_MEASURE})(_intraday|_minute_level)?", stem(file_name)))


def person_in_file_name(file_name: str) -> str | None:
    """The study's code for a person, from Fitabase's or MyPHD's way of naming files."""
    for layout in FITABASE:
        if match := re.match(layout.file_name, file_name, re.IGNORECASE):
            return match["person"]
    match = _PERSON_THEN_MEASURE.fullmatch(stem(file_name))
    # "january_hr.csv" is no code.
    is_code = match and re.search(r"\d|^[A-Z]{7}$", match["person"]) and not is_vendors(match["person"])
    return match["person"] if match and is_code else None


def person_before_measure(file_name: str) -> str | None:
    """Also a name that is no code, as in `ann_hr.csv`."""
    match = _PERSON_THEN_MEASURE.fullmatch(stem(file_name))
    return person_in_file_name(file_name) or (
        match["person"] if match and not is_vendors(stem(file_name)) else None
    )


def person_of_entry(name: str, is_folder: bool) -> str | None:
    """Whose export an entry of a study's folder is, unless it has a name that anyone's would."""
    if not is_folder:
        name = person_before_measure(name) or stem(name)
    return None if is_vendors(name) else name.encode(errors="replace").decode().strip() or None


def device_named(text: str) -> str:
    makers = {"fitbit": r"(?<!non)fitbit", "garmin": "garmin", "apple": r"apple|iphone|\baw_"}
    return next((maker for maker, pattern in makers.items() if re.search(pattern, text.lower())), "")
