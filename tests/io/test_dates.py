"""Time zones and dates of digits alone, against Python's own."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from cgl.common.errors import InputError
from tests.io.transactions.logs import LOG, A, B, load

PLACES = [
    *("Europe/London", "Europe/Lisbon", "Europe/Berlin", "Europe/Athens", "Europe/Moscow"),
    *("Africa/Lagos", "Africa/Maputo", "Africa/Johannesburg", "Africa/Nairobi", "Asia/Karachi"),
    *("Asia/Jakarta", "Asia/Hong_Kong", "Asia/Tokyo", "Asia/Seoul", "Asia/Singapore"),
    *("Australia/Perth", "Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland", "UTC"),
    *("Pacific/Honolulu", "America/Anchorage", "America/Los_Angeles", "America/Denver"),
    "America/New_York",
]
MOMENTS = [
    datetime(2020, month, 13, 12, 26, 40, tzinfo=UTC).astimezone(ZoneInfo(place))
    for place, month in [*((p, m) for p in PLACES for m in (1, 7)), ("America/Chicago", 7)]
]


def times(cells, **options):
    """In the order of the cells."""
    log = pd.DataFrame({"from": A, "to": B, "timestamp": cells, "value": range(len(cells))})
    network = load(log, **options)
    return network.time[network.amount.argsort()].tolist()


@pytest.mark.parametrize(
    "forms",
    [
        ["%F %T %Z", "%F %T %z", "%FT%T%z", "%F %T %z %Z", "%F %T GMT%z", "%F %T {}"],
        ["%b %d, %Y %I:%M:%S %p %Z", "%d %B %Y %T %z"],
        ["%m/%d/%Y %T %Z", "%m/%d/%Y %I:%M:%S %p %z"],
    ],
)
def test_a_zone_means_what_it_means_to_python(forms):
    cells = [each.strftime(form.format(each.tzinfo)) for form in forms for each in MOMENTS]
    assert times(cells) == [each.timestamp() for each in MOMENTS] * len(forms)


@pytest.mark.parametrize(
    ("zone", "cause"),
    [("CST", "can mean US Central.*China"), ("IST", "can mean India"), ("NST", "is not known")],
)
def test_a_zone_with_several_meanings_is_refused(zone, cause):
    with pytest.raises(InputError, match=f"data row 2.*time zone {zone} {cause}.*its offset"):
        times(["2020-09-13 12:26:40 UTC", f"2020-09-13 12:26:40 {zone}"])


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_dates_of_digits_alone(form):
    cells = ["20200913122641"[: len(form) + 2], "20211231235959"[: len(form) + 2]]
    expected = [datetime.strptime(each, form).replace(tzinfo=UTC).timestamp() for each in cells]
    assert times(list(map(int, cells))) == expected


def test_numbers_that_are_no_dates_stay_numbers():
    blocks = [20200913, 20200945, 20209999, 20211400]
    assert times(blocks) == blocks
    assert times([20200913], time_unit="s") == [20200913]
    with pytest.raises(InputError, match=r"data row 4.*'20200931'; that is no date"):
        load(LOG.assign(timestamp=[20200913, 20200914, 20200915, 20200931]))
