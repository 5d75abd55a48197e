"""Prints seeded instants around clock changes, with what Python's `zoneinfo` makes of each.

The arguments are the zones, whose rules are read from `zones/`, so that both sides have one version of them.
"""

import calendar
import json
import random
import sys
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

FORMAT = "%Y-%m-%d %H:%M:%S.%f %z %Z|%a %A %b %B|%j %U %W %G-%V-%u %w|%y %I %p|%c|%x %X %%"
LOCAL = "%d/%m/%Y %I:%M:%S %p"
UNITS = ["day", "week", "month", "year"]
SECOND, WEEK = timedelta(seconds=1), timedelta(weeks=1)


def changes(zone: ZoneInfo) -> list[datetime]:
    found = []
    for week in range(52 * 50):
        low = datetime(1990, 1, 1, tzinfo=UTC) + week * WEEK
        high, before = low + WEEK, low.astimezone(zone).utcoffset()
        if high.astimezone(zone).utcoffset() == before:
            continue
        while high - low > SECOND:
            middle = low + (high - low) // SECOND // 2 * SECOND
            low, high = (middle, high) if middle.astimezone(zone).utcoffset() == before else (low, middle)
        found.append(high)
    return found


def jump(change: datetime, zone: ZoneInfo) -> timedelta:
    return change.astimezone(zone).replace(tzinfo=None) - (change - SECOND).astimezone(zone).replace(tzinfo=None)


def added(local: datetime, amount: int, unit: str) -> datetime:
    if unit in ("day", "week"):
        return local + timedelta(days=amount * (7 if unit == "week" else 1))
    year, month = divmod(local.year * 12 + local.month - 1 + amount * (12 if unit == "year" else 1), 12)
    return local.replace(year=year, month=month + 1, day=min(local.day, calendar.monthrange(year, month + 1)[1]), fold=0)


def start(local: datetime, unit: str) -> datetime:
    day = local.date()
    first = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "year": date(day.year, 1, 1),
    }
    return datetime.combine(first[unit], time(), local.tzinfo)


def written(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def case(name: str, zone: ZoneInfo, change: datetime, draw: random.Random) -> dict[str, object]:
    near = timedelta(seconds=draw.choice([-1, 0, 1, draw.randint(-3600, 3600), draw.randint(-90000, 90000)]))
    # The clock as it would read with no change, which may be in a gap or in a repeated hour.
    wall = (change - SECOND).astimezone(zone).replace(tzinfo=None) + SECOND + near
    first, second = wall.replace(tzinfo=zone), wall.replace(tzinfo=zone, fold=1)
    amount, unit = draw.choice([-13, -2, -1, 1, 2, 13]), draw.choice(UNITS)
    # Half of the sums start at the change, and half end there.
    instant = change + near if draw.random() < 0.5 else added(first, -amount, unit).astimezone(UTC)
    local = instant.astimezone(zone)
    given = {"zone": name, "t": local.isoformat(), "amount": amount, "unit": unit, "wall": wall.strftime(LOCAL)}
    expected = {
        "text": local.strftime(FORMAT),
        "sum": written(added(local, amount, unit)),
        "starts": [written(start(local, each)) for each in UNITS],
        "read": written(first) if first.utcoffset() == second.utcoffset() else None,
        "later": (instant + timedelta(minutes=90)).astimezone(zone).strftime(FORMAT),
    }
    return {"given": given, "expected": expected}


def main() -> None:
    draw, cases = random.Random(15), []
    for name in sys.argv[1:]:
        with open(f"zones/{name}", "rb") as rules:
            zone = ZoneInfo.from_file(rules, name)
        found = changes(zone)
        largest = max(found, key=lambda change: abs(jump(change, zone)))
        cases += [case(name, zone, change, draw) for change in [largest] * 30 + draw.choices(found, k=120)]
    json.dump({"format": FORMAT, "local": LOCAL, "cases": cases}, sys.stdout)


main()
