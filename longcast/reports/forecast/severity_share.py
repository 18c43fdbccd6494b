"""The forecast report's section on severity. It shows aggregates only."""

from longcast._core.calendar import day_label
from longcast._core.severity import MIN_PEOPLE, SeverityShare
from longcast.reports.formatting import counted, percent, whole
from longcast.reports.page import Block, Fact, Facts, Section

TITLE = "Severity among the people scored"


def severity_section(share: SeverityShare) -> Section:
    left_out: list[Block] = []
    if share.not_yet_available:
        left_out.append(
            f"Predictions for {counted(share.not_yet_available, 'person', 'people')} are left out, "
            "because they rest on data from after the date of this forecast."
        )
    if share.share is None or share.lower_90 is None or share.upper_90 is None:
        too_few = f"No share is given: fewer than {MIN_PEOPLE} people had been scored."
        return Section(TITLE, [too_few, *left_out])
    facts = [
        Fact(percent(share.share), f"expected to score {share.threshold:g} or more"),
        Fact(f"{percent(share.lower_90)} to {percent(share.upper_90)}", "90% interval"),
        Fact(whole(share.people), "simulated people scored" if share.simulated else "people scored"),
    ]
    doubt = (
        "The interval allows for chance and for the size of the study that the model was validated on."
        if share.includes_model_error
        else "The interval allows for chance alone, and takes each person's probability as exact."
    )
    meaning = (
        f"A score of {share.threshold:g} or more on the RECOVER index of symptoms marks likely Long COVID. "
        f"Each prediction is for three months after that person's latest visit{_dates(share)}. {doubt} "
        "These people are no random sample, so the share describes them alone and does not enter the "
        "forecast of counts."
    )
    return Section(TITLE, [Facts(facts), meaning, *left_out])


def _dates(share: SeverityShare) -> str:
    days = dict.fromkeys(day_label(day) for day in (share.first_target, share.last_target) if day)
    return f" ({' to '.join(days)})" if days else ""


def share_sentence(share: SeverityShare) -> str:
    """Give the share in one sentence, or nothing if too few were scored."""
    if share.share is None or share.lower_90 is None or share.upper_90 is None:
        return ""
    return (
        f"Expected to score {share.threshold:g} or more{_dates(share)}: {percent(share.share)}, "
        f"with a 90% interval of {percent(share.lower_90)} to {percent(share.upper_90)}."
    )
