"""Reading `run_at` and windows."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from foureyes.approvals import differences, times, windows
from foureyes_tools import Preview, Touch


def at(text):
    return datetime.fromisoformat(text).timestamp()


WEDNESDAY, BERLIN = at("2027-03-03T12:00Z"), ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2027-03-06T03:00", "2027-03-06T02:00Z"),
        ("2027-03-06 3:00", "2027-03-06T02:00Z"),
        ("2027-03-06t03:00:00.000z", "2027-03-06T03:00Z"),
        ("2027-03-06 03:00:00 +05:30", "2027-03-05T21:30Z"),
        ("20270306T0300-0800", "2027-03-06T11:00Z"),
        ("2027-03-06 03:00 UTC", "2027-03-06T03:00Z"),
        ("2027-03-06T03:00[Asia/Tokyo]", "2027-03-05T18:00Z"),
        (" 03:00 ", "2027-03-04T02:00Z"),
        ("at 14:30", "2027-03-03T13:30Z"),
        ("tonight at 3 a.m.", "2027-03-04T02:00Z"),
        ("12am", "2027-03-03T23:00Z"),
        ("today 09:00", "2027-03-03T08:00Z"),
        ("Tomorrow 11:30pm", "2027-03-04T22:30Z"),
        ("Wed 09:00", "2027-03-10T08:00Z"),
        ("Saturday, 02:00 america/new_york", "2027-03-06T07:00Z"),
        ("in 90 minutes", "2027-03-03T13:30Z"),
        ("2027-03-28T02:30", "2027-03-28T03:30+02:00"),  # It is skipped.
        ("2027-10-31T02:30", "2027-10-31T02:30+02:00"),  # It comes twice.
        ("2027-10-31T02:30+01:00", "2027-10-31T01:30Z"),
    ],
)
def test_a_time_as_it_is_written(written, meant):
    assert times.moment_of(written, BERLIN, WEDNESDAY) == at(meant)


@pytest.mark.parametrize(
    "written",
    ["2027-03-06", "3", "soon", "25:00", "13pm", "2027-02-30T03:00", "someday 03:00", "03:00 EST", "03/04/2027 03:00"],
)
def test_a_time_that_could_mean_several_things_is_refused(written):
    with pytest.raises(ValueError, match="write it as"):
        times.moment_of(written, BERLIN, WEDNESDAY)


@pytest.mark.parametrize(
    ("window", "since", "opens", "closes"),
    [
        ("Sat-Sun 02:00-05:00 Europe/Berlin", "2027-03-03T12:00Z", "2027-03-06T01:00Z", "2027-03-06T04:00Z"),
        ("saturday – sunday  2:00 – 5:00 europe/berlin", "2027-03-06T04:00Z", "2027-03-07T01:00Z", "2027-03-07T04:00Z"),
        ("Sun 22:00-02:00 UTC", "2027-03-07T01:00Z", "2027-03-07T22:00Z", "2027-03-08T02:00Z"),
        ("Sun 22:00-02:00 UTC", "2027-03-08T01:00Z", "2027-03-08T01:00Z", "2027-03-08T02:00Z"),
        ("Fri-Mon UTC", "2027-03-03T12:00Z", "2027-03-05T00:00Z", "2027-03-09T00:00Z"),
        ("Mon, Thu 20:00-24:00 Etc/GMT-3", "2027-03-03T12:00Z", "2027-03-04T17:00Z", "2027-03-04T21:00Z"),
        ("23:00-00:00 Asia/Kathmandu", "2027-03-03T12:00Z", "2027-03-03T17:15Z", "2027-03-03T18:15Z"),
        ("weekdays 01:00-02:00 UTC", "2027-03-05T12:00Z", "2027-03-08T01:00Z", "2027-03-08T02:00Z"),
        # The skipped hour shortens a window, or takes all of it.
        ("Sun 02:30-05:00 Europe/Berlin", "2027-03-27T12:00Z", "2027-03-28T01:00Z", "2027-03-28T03:00Z"),
        ("Sun 02:00-03:00 Europe/Berlin", "2027-03-21T12:00Z", "2027-04-04T00:00Z", "2027-04-04T01:00Z"),
        # The repeated hour is open both times.
        ("Sun 02:00-03:00 Europe/Berlin", "2027-10-30T12:00Z", "2027-10-31T00:00Z", "2027-10-31T02:00Z"),
        ("Sun 01:00-02:30 Europe/Berlin", "2027-10-31T00:30Z", "2027-10-31T01:00Z", "2027-10-31T01:30Z"),
    ],
)
def test_when_a_window_next_opens_and_closes(window, since, opens, closes):
    assert windows.next_opening([window], at(since)) == at(opens)
    assert windows.next_closing([window], at(opens)) == at(closes)


@pytest.mark.parametrize(
    ("window", "cause"),
    [
        ("", "not a window"),
        ("Sat 2am-5am UTC", "not a window"),
        ("Sat-Sun 02:00-05:00", "needs a time zone"),
        ("02:00-05:00", "needs a time zone"),
        ("Sat 02:00-05:00 Europe/Berln", "not a time zone"),
        ("Sat-Sum 02:00-05:00 UTC", "not a day"),
        ("Sat 02:00-25:00 UTC", "not a time of day"),
        ("Sat 02:00-02:00 UTC", "no length"),
    ],
)
def test_a_bad_window_names_its_fault(window, cause):
    with pytest.raises(ValueError, match=cause):
        windows.parse(window)


@pytest.mark.parametrize(
    ("counts", "marked"),
    [([2, 2, 2], []), ([3, 2, 2], [0]), ([2, 3], [1]), ([9, 11, 12], []), ([9, 5000, 12], [1]), ([2, 2, 3, 3], [])],
)
def test_the_database_that_stands_out_by_its_count(counts, marked):
    databases = {at: [Preview("", touches=[Touch("t", ["update"], rows)])] for at, rows in enumerate(counts)}
    assert sorted(differences.among(databases)) == marked
