import pytest

from marklearn.corpus.grouping import grouped
from marklearn.errors import InputError


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2026-02-01T09:00:00Z", "2025-12-31 23:59", ""], ["2026-02", "2025-12", "(blank)"]),
        (["13/01/2026", "01/02/2026"], ["2026-01", "2026-02"]),
        (["1/13/26 9:00 AM", "1/2/26 9:00 AM"], ["2026-01", "2026-01"]),
        (["Tue, 03 Mar 2026 10:00:00 +0100"], ["2026-03"]),
        (["Lamp", "lamp", "2026-01-01"], ["Lamp", "Lamp", "2026-01-01"]),
    ],
)
def test_dates_group_by_month_and_other_values_by_themselves(values, expected):
    names, codes = grouped(values, "when", len(values))
    assert [names[code] for code in codes] == expected


def test_groups_are_in_the_order_that_people_expect():
    assert grouped(["week 10", "", "week 2"], "when", 3)[0] == ["week 2", "week 10", "(blank)"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [(["01/02/2026", "03/02/2026"], "day or the month first"), ([*map(str, range(300))], "300")],
)
def test_ambiguous_dates_and_too_many_values_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        grouped(values, "when", len(values))
