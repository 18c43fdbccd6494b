import csv

import numpy as np
import pandas as pd

import longcast


def events(counts, column):
    return [
        (place, f"{day:%Y-%m}")
        for place, day, n in counts[["location", "date", column]].values
        for _ in range(n)
    ]


def test_concepts_are_resolved_through_the_sites_vocabulary(omop_site, tmp_path):
    # Athena separates by tabs and never quotes, whatever a name holds.
    concepts = omop_site["concept"].replace({"Depression": '"Depression', "A swab": 'A 5" swab'})
    concepts.to_csv(tmp_path / "CONCEPT.csv", sep="\t", index=False, quoting=csv.QUOTE_NONE, quotechar="\b")
    result = longcast.cohort(omop_site | {"concept": tmp_path / "CONCEPT.csv"})
    counts, totals = result.counts, result.counts.sum(numeric_only=True)
    assert events(counts, "covid_cases") == [("MD", "2021-01"), *[("VA", "2021-01")] * 3, ("VA", "2021-02")]
    assert events(counts, "long_covid") == [("MD", "2021-03"), ("VA", "2021-04"), ("VA", "2021-05")]
    assert events(counts, "first_u099_unlinked") == [("VA", "2021-11")]
    assert events(counts, "covid_cases.hospitalized.yes") == [("MD", "2021-01")]
    assert events(counts, "covid_cases.vaccinated.yes") == [("VA", "2021-02")]
    assert totals[["covid_cases.race_ethnicity.hispanic", "covid_cases.race_ethnicity.black"]].tolist() == [
        1,
        4,
    ]
    assert totals[["covid_cases.age_group.40_44", "covid_encounters"]].tolist() == [1, 3]
    diagnoses = result.exclusions.query("table == 'diagnoses'").set_index("reason")["rows"]
    assert diagnoses["specimen collection mapped to COVID-19, not an infection"] == 1
    assert diagnoses.sum() == len(omop_site["condition_occurrence"])


def test_eunomia_has_three_infections_and_no_codes_to_find_cases_by(reference):
    result = longcast.cohort(reference / "data" / "omop")
    infected = result.counts.query("covid_cases > 0")
    assert infected["date"].dt.strftime("%Y-%m").tolist() == ["2020-12", "2021-03", "2021-04"]
    assert result.counts["long_covid"].isna().all()
    assert result.counts[["pasc_encounters", "first_u099"]].isna().all(axis=None)
    assert "--codes" in result.problems[0]
    assert "could not be counted" in result.report.headline


def test_a_status_or_a_result_decides_what_is_an_infection():
    conditions = [(0, ""), (32893, "Final"), (32899, ""), (0, "Rule out"), (4188893, ""), (900, "")]
    tests = [(706163, 4181412, ""), (706163, 0, "Reactive"), (37310282, 0, ""), (901, 0, "")]
    tests += [(706163, 9190, ""), (706163, 0, "Not detected"), (902, 0, ""), (706163, 0, "1"), (903, 0, "")]
    names = [
        "Differential diagnosis",
        *(f"SARS-CoV-2 {rest}" for rest in ("antigen positive", "RNA not detected", "IgG detected")),
    ]
    people = np.arange(1, len(conditions) + len(tests) + 1)
    result = longcast.cohort(
        {
            "person": pd.DataFrame({"person_id": people, "site": people}),
            "condition_occurrence": pd.DataFrame(
                conditions, columns=["condition_status_concept_id", "condition_status_source_value"]
            ).assign(
                person_id=people[:6],
                condition_occurrence_id=people[:6],
                condition_concept_id=37311061,
                condition_start_date="2021-03-01",
            ),
            "measurement": pd.DataFrame(
                tests, columns=["measurement_concept_id", "value_as_concept_id", "value_source_value"]
            ).assign(person_id=people[6:], measurement_id=people[6:], measurement_date="2021-03-01"),
            "concept": pd.DataFrame({"concept_id": range(900, 904), "concept_name": names}).assign(
                domain_id="Measurement", vocabulary_id="SNOMED", concept_code="1"
            ),
        },
        location="site",
        through="2021-03",
    )
    assert sorted(result.counts.query("covid_cases > 0")["location"].astype(int)) == [1, 2, 7, 8, 9, 10]
    left_out = result.exclusions.set_index("reason")["rows"]
    reasons = ["suspected", "negative result", "result neither positive nor negative"]
    assert left_out[reasons].tolist() == [3, 2, 2]
