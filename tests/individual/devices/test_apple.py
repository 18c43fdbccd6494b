from contextlib import nullcontext
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from longcast import wearables
from longcast._core.errors import InputError
from longcast._individual.devices import apple_xml
from longcast._individual.devices.files import File


def record(kind, start, value, end=None, source="Apple\xa0Watch", offset="+0200", more=""):
    family = "Category" if kind == "SleepAnalysis" else "Quantity"
    return (
        f'<Record type="HK{family}TypeIdentifier{kind}" sourceName="{source}" {more} '
        f'startDate="{start} {offset}" endDate="{end or start} {offset}" value="{value}"/>'
    )


def export(*records, prolog=""):
    body = "\n ".join(records)
    return {
        "export.xml": f'<?xml version="1.0"?>{prolog}\n<HealthData locale="fr">\n {body}\n</HealthData>\n'
    }


BEAT = record("HeartRate", "2021-11-30 07:47:59", 61)


@pytest.mark.parametrize(
    ("name", "zone"),
    [("apple_tdda/export6s3sample.xml", "Europe/London"), ("apple_dogsheep/export.xml", None)],
)
def test_real_exports_agree_with_an_xml_parser(samples, name, zone):
    tables, found = (
        wearables(samples / name, person="p", timezone=zone),
        list(ElementTree.parse(samples / name).iter("Record")),
    )
    rates = [
        (one.get("startDate")[:19], float(one.get("value")))
        for one in found
        if "HeartRate" in one.get("type")
    ]
    steps = sum(int(one.get("value")) for one in found if "StepCount" in one.get("type"))
    assert list(zip(tables.heart_rate["time"].astype(str), tables.heart_rate["bpm"], strict=True)) == rates
    assert tables.steps["steps"].sum() == tables.daily["steps"].sum() == steps


def test_a_zip_is_read_without_its_other_files(read):
    files = {
        "apple_health_export/exportación.xml": export(BEAT)["export.xml"],
        "apple_health_export/export_cda.xml": "<ClinicalDocument/>",
        "apple_health_export/electrocardiograms/ecg.csv": "Name,A\n,,,,\n1",
        "__MACOSX/apple_health_export/._export.xml": b"\0\5",
    }
    rows = read(files, "export.zip", timezone="Europe/Athens")
    assert rows.heart_rate == [("2021-11-30 07:47:59", 61)]
    assert not rows.notes


def test_records_come_out_in_time_order_and_once(read):
    rows = read(export(BEAT, record("HeartRate", "2021-11-29 07:00:00", 70.5), BEAT))
    assert rows.heart_rate == [("2021-11-29 07:00:00", 70.5), ("2021-11-30 07:47:59", 61)]


def test_winter_records_of_a_summer_export_move_to_the_named_zone(read):
    files = export(BEAT, record("HeartRate", "2022-05-01 08:00:00", 70))
    assert read(files, timezone="Europe/Paris").heart_rate == [
        ("2021-11-30 06:47:59", 61),
        ("2022-05-01 08:00:00", 70),
    ]


def test_a_negative_half_hour_offset(read):
    files = export(record("HeartRate", "2021-01-05 08:00:00", 70, offset="-0330"))
    assert read(files, timezone="UTC").heart_rate == [("2021-01-05 11:30:00", 70)]


def test_twelve_hour_clocks(read):
    assert read(export(record("HeartRate", "2021-11-30 7:47:59 PM", 61))).heart_rate == [
        ("2021-11-30 19:47:59", 61)
    ]


def test_the_hour_that_repeats_in_autumn_loses_nothing(read):
    both = [
        record(kind, f"2021-10-31 {hour}:30:00", value)
        for kind in ("StepCount", "HeartRate")
        for hour, value in (("02", 60), ("03", 50))
    ]
    rows = read(export(*both), timezone="Europe/Paris")
    assert rows.steps == [("10-31 02:30", 110)]
    assert rows.heart_rate == [("2021-10-31 02:30:00", 60), ("2021-10-31 02:30:00", 50)]


def test_an_interval_is_spread_over_its_minutes_and_days(read):
    rows = read(export(record("StepCount", "2021-11-30 23:58:30", 150, "2021-12-01 00:01:00")))
    assert rows.steps == [("11-30 23:58", 30), ("11-30 23:59", 60), ("12-01 00:00", 60)]
    assert rows.daily("steps") == {"2021-11-30": 90, "2021-12-01": 60}


@pytest.mark.parametrize(
    "watch", [{"source": "Ann’s Apple\xa0Watch"}, {"source": "Montre", "more": 'device="model:Watch, x"'}]
)
def test_phone_and_watch_count_once_and_the_watch_wins(read, watch):
    files = export(
        record("StepCount", "2021-11-30 10:00:00", 560, "2021-11-30 10:05:00", source="iPhone"),
        record("StepCount", "2021-11-30 10:00:00", 500, "2021-11-30 10:05:00", **watch),
        record("StepCount", "2021-11-30 15:00:00", 40, "2021-11-30 15:01:00", source="iPhone"),
    )
    assert read(files).daily("steps") == {"2021-11-30": 540}


def test_an_apps_daily_total_adds_only_what_is_new_and_masks_no_minute(read):
    files = export(
        record("StepCount", "2021-11-30 00:00:00", 900, "2021-11-30 23:59:59", source="Some Watch App"),
        record("StepCount", "2021-11-30 10:00:00", 100, "2021-11-30 10:01:00", source="iPhone"),
    )
    rows = read(files)
    assert (rows.steps, rows.daily("steps")) == ([("11-30 10:00", 100)], {"2021-11-30": 900})


def test_daily_measures(read):
    def sleep(start, end, stage, source="Watch"):
        return record(
            "SleepAnalysis",
            f"2021-11-{start}:00",
            f"HKCategoryValueSleepAnalysis{stage}",
            f"2021-11-{end}:00",
            source,
        )

    rows = read(
        export(
            sleep("29 22:00", "30 08:00", "InBed", "iPhone"),
            sleep("29 22:30", "29 23:30", "AsleepCore"),
            sleep("29 23:30", "30 00:00", "Awake"),
            sleep("30 00:00", "30 06:00", "AsleepDeep"),
            sleep("30 01:00", "30 06:30", "AsleepUnspecified", "Ring"),
            record("RestingHeartRate", "2021-11-29 23:57:00", 58, "2021-11-30 21:00:00"),
            *(
                record("HeartRateVariabilitySDNN", f"2021-11-30 {value - 30}:00:00", value)
                for value in (40, 50)
            ),
            record("RespiratoryRate", "2021-11-29 23:00:00", 14),
            record("RespiratoryRate", "2021-11-30 03:00:00", 15),
        )
    )
    assert rows.heart_rate == []
    assert rows.tables.daily.dropna(axis=1).to_dict("records") == [
        {
            "person_id": "p",
            "date": pd.Timestamp("2021-11-30"),
            "resting_hr": 58,
            "sleep_minutes": 450,
            "hrv": 45,
            "breathing_rate": 14.5,
        }
    ]


def test_the_faults_of_export_version_12(read):
    prolog = (
        "<!DOCTYPE HealthData [\n<!ATTLIST RightEye\n sphere CDATA #IMPLIED\n<!ELEMENT LeftEye EMPTY>\n]>"
    )
    repeated_attribute = '<WorkoutStatistics startDate="a" startDate="b"/>'
    files = export(repeated_attribute, BEAT.replace("Watch", "Wa\x0btch"), "\x0b", prolog=prolog)
    assert read(files).heart_rate == [("2021-11-30 07:47:59", 61)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '<!DOCTYPE HealthData [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><HealthData>&b;</HealthData>',
            "entities",
        ),
        ("<HealthData>" + "<a>" * 1000, "32 deep"),
        ('<HealthData><a b="' + "x" * 6_000_000, "over a megabyte"),
        ("<HealthData><!--" + "<a>" * 2_000_000, "over a megabyte"),
        (" " * 2_000_000 + "<HealthData/>", "first megabyte"),
        (f"<HealthData>{BEAT}", "cut short"),
        (f"<HealthData>{BEAT[:60]}", "cut short"),
        (f"<HealthData>{BEAT[:60]}{BEAT}</HealthData>", "damaged"),
        ("", "no <HealthData>"),
        (export(BEAT.replace('"', "'"))["export.xml"], "without type"),
        (export(BEAT.replace('"61"', '"high"'))["export.xml"], "2021-11-30 07:47:59.*unreadable value"),
        (export(BEAT.replace("11-30", "13-45"))["export.xml"], "unreadable startDate"),
        (export(BEAT.replace(" +0200", ""))["export.xml"], "UTC offset"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=rf"export\.xml.*{message}"):
        read({"export.xml": text})


def test_exports_are_one_persons_only_if_they_begin_alike_or_share_a_birthday(read):
    def two(first, second):
        return {"a/export.xml": export(*first)["export.xml"], "b/export.xml": export(*second)["export.xml"]}

    later = record("HeartRate", "2021-12-30 07:00:00", 70)
    ann, bob = (f'<Me HKCharacteristicTypeIdentifierDateOfBirth="19{year}-01-01"/>' for year in (60, 70))
    assert len(read(two([BEAT], [BEAT, later])).heart_rate) == 2
    assert len(read(two([ann, BEAT], [ann, later])).heart_rate) == 2
    with pytest.raises(InputError, match="begin differently"):
        read(two([BEAT], [later]))
    with pytest.raises(InputError, match="different accounts"):
        read(two([ann, BEAT], [bob, BEAT]))


def stage(name, start, end, **more):
    return record("SleepAnalysis", start, f"HKCategoryValueSleepAnalysis{name}", end, **more)


def test_sleep_agrees_with_a_count_of_minutes(read):
    random, midnight = np.random.default_rng(1), pd.Timestamp("2022-02-02")
    stages, minutes = [], {name: set() for name in ("AsleepCore", "AsleepUnspecified", "Awake", "InBed")}
    for name in random.choice(list(minutes), 30):
        first, length = random.integers(0, 600), random.integers(1, 70)
        minutes[name] |= set(range(first, first + length))
        stages.append(stage(name, *(midnight + pd.Timedelta(minutes=m) for m in (first, first + length))))
    asleep = (minutes["AsleepCore"] | minutes["AsleepUnspecified"]) - minutes["Awake"]
    assert read(export(*stages)).daily("sleep_minutes") == {"2022-02-02": len(asleep)}


def test_the_night_when_clocks_go_back_is_an_hour_longer(read):
    hours = pd.date_range("2021-10-30 23:30", periods=8, freq="h")
    night = [stage("AsleepCore", *pair, offset="+0000") for pair in pairwise(hours)]
    assert read(export(*night), timezone="Europe/London").daily("sleep_minutes") == {"2021-10-31": 420}


ATTRIBUTES = st.dictionaries(
    st.sampled_from(["type", "value", "creationtype", "x"]), st.text("ab é/=", max_size=6)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(ATTRIBUTES, st.sampled_from(["", "child", "comment"])), max_size=12),
    st.integers(1, 90),
)
def test_the_scanner_agrees_with_an_xml_parser_wherever_blocks_end(tmp_path, monkeypatch, elements, block):
    root = ElementTree.Element("HealthData", padding="x" * 230)
    for attributes, extra in elements:
        element = ElementTree.SubElement(root, "Record", attributes)
        if extra == "child":
            ElementTree.SubElement(element, "MetadataEntry", value="other")
        if extra == "comment":
            root.append(ElementTree.Comment('<Record type="hidden"/>'))
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path := tmp_path / "export.xml", "utf-8")
    monkeypatch.setattr(apple_xml, "BLOCK_BYTES", block + 20)
    monkeypatch.setattr(apple_xml, "MAX_TAG_BYTES", 300)
    blocks = list(apple_xml.read_records(File(path.parent, (path.name,)), ["type", "value"]))
    for name in ("type", "value"):
        found = [value for one in blocks for value in one[name].to_pylist()]
        assert found == [element.get(name) for element in ElementTree.parse(path).iter("Record")]


@pytest.mark.parametrize(
    ("winter", "summer", "is_refused"),
    [("+0100", "+0100", True), ("+0000", "+0100", False), ("+0530", "+0530", False)],
)
def test_the_zone_is_needed_where_the_clocks_may_have_changed(read, winter, summer, is_refused):
    times = {"2021-01-05 08:00:00": winter, "2021-07-05 08:00:00": summer}
    files = export(*(record("HeartRate", time, 60, offset=offset) for time, offset in times.items()))
    with pytest.raises(InputError, match="--timezone") if is_refused else nullcontext():
        assert [time for time, _ in read(files).heart_rate] == list(times)
