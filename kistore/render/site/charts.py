"""Where the marks of a group's charts go. Lengths are percentages, so a chart fits any screen and its text keeps its size."""

from typing import NamedTuple

from kistore.model.ranking import moment
from kistore.model.units import measure
from kistore.operations.rank import RankedRun
from kistore.render import quantities

_TOP, _BOTTOM = 10, 150  # of the history's plot, in pixels


class Bar(NamedTuple):
    width: float
    whisker: tuple[float, float] | None


class Point(NamedTuple):
    x: float
    y: float
    run: RankedRun
    value: str


class History(NamedTuple):
    points: list[Point]  # the runs that set no record
    records: list[Point]  # oldest first
    steps: list[tuple[float, float, float, float]]  # x1, y1, x2, y2
    ticks: list[tuple[float, str]]
    start: str
    end: str


def size(run: RankedRun, value: float | None = None) -> float:
    """On the scale that the units of one group share."""
    return ((run.value or 0) if value is None else value) * measure(run.unit or "").scale


def bars(runs: list[RankedRun]) -> list[Bar | None]:
    """From zero, for the ranked runs."""
    ends = [size(run, each) for run in runs if run.rank for each in (run.value, *(run.interval or ()))]
    longest = max(ends, default=0)

    def at(run: RankedRun, value: float | None) -> float:
        return round(100 * (max(size(run, value), 0) / longest), 2)

    return [
        Bar(max(at(run, run.value), 0.3), run.interval and (at(run, run.interval[0]), at(run, run.interval[1])))
        if run.rank and longest > 0
        else None
        for run in runs
    ]


def history(runs: list[RankedRun], lower_is_better: bool, digits: int) -> History | None:
    """The best value so far, by the time observed. Only ranked runs set records."""
    sign = 1 if lower_is_better else -1
    timed = sorted(((moment(run.observed_at), sign * size(run), run.digest, run) for run in runs if run.rank))
    if not timed:
        return None
    first, span = timed[0][0], timed[-1][0] - timed[0][0]
    least, most = (pick((each[3] for each in timed), key=size) for pick in (min, max))
    low, high = size(least), size(most)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((value - low) / (high - low) if high > low else 0.5), 1)

    found = History([], [], [], [], *_ends(timed[0][3].observed_at, timed[-1][3].observed_at))
    best = None
    for when, value, _, run in timed:
        x = round(2 + 96 * ((when - first) / span if span else 0.5), 2)
        point = Point(x, y(size(run)), run, quantities.quantity(run.value, run.unit, digits))
        if best is None or value < best:
            best = value
            found.records.append(point)
        else:
            found.points.append(point)
    for point, following in zip(found.records, [*found.records[1:], None], strict=True):
        found.steps.append((point.x, point.y, following.x if following else 100, point.y))
        found.steps.extend([(following.x, point.y, following.x, following.y)] if following else [])
    scale = measure(least.unit or "").scale
    for value in dict.fromkeys((low, low / 2 + high / 2, high)):
        found.ticks.append((y(value), quantities.quantity(value / scale, least.unit, digits)))
    return found


def _ends(start: str, end: str) -> tuple[str, str]:
    """Dates, with the time where they are one day."""
    length = 16 if start[:10] == end[:10] else 10
    return start[:length].replace("T", " "), end[:length].replace("T", " ")
