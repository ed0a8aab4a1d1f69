"""What is wrong with a run's numbers on their face. Each function gives messages, for one code."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from kistore.model import ranking
from kistore.model.kinds.run import BenchmarkRun
from kistore.model.ranking import Run, Standing
from kistore.model.units import measure

OUTLIER_RATIO = 10
#: The statistics that cannot come in another order, by the names that measurements give them.
_PERCENTILES = {"minimum": 0.0, "min": 0.0, "median": 50.0, "maximum": 100.0, "max": 100.0}
_ORDERED = ("minimum", "p05", "median", "p95", "maximum")


def inconsistencies(spec: Any) -> Iterator[str]:
    """Statistics that no one set of samples could have."""
    if type(spec) is BenchmarkRun and spec.timing is not UNSET:
        latency = spec.timing.latency_ns
        ordered = [(name, value) for name in _ORDERED if (value := getattr(latency, name)) is not UNSET]
        yield from _out_of_order("latency", ordered, latency.mean, "ns")
        if latency.confidence95 is not UNSET and latency.confidence95[0] > latency.confidence95[1]:
            yield "its 95% interval is reversed: {:,} to {:,} ns".format(*latency.confidence95)
        if (
            UNSET not in (latency.mad, latency.minimum, latency.maximum)
            and latency.mad > ordered[-1][1] - ordered[0][1] >= 0
        ):
            yield f"its latency's mad, {latency.mad:,} ns, is more than the whole range"
    if spec.measurements and len(spec.measurements) > 1:
        series: dict[tuple[str, str], dict[str, float]] = {}
        for each in spec.measurements:
            series.setdefault((each.metric, each.unit), {}).setdefault(each.statistic, each.value)
        for (metric, unit), values in series.items():
            places = sorted((place, name) for name in values if (place := _percentile(name)) is not None)
            yield from _out_of_order(
                metric, [(name, values[name]) for _, name in places], values.get("mean", UNSET), unit
            )


def _percentile(statistic: str) -> float | None:
    """`p05` is 5, and `p999` and `p99_9` are 99.9."""
    digits = statistic[1:].replace("_", "")
    if statistic[0] != "p" or not digits.isdigit():
        return _PERCENTILES.get(statistic)
    whole = len(statistic[1:].partition("_")[0]) if "_" in statistic else 3 if digits == "100" else 2
    return float(f"{digits[:whole] or 0}.{digits[whole:]}0")


def _out_of_order(metric: str, ordered: list[tuple[str, float]], mean: Any, unit: str) -> Iterator[str]:
    pairs = list(zip(ordered, ordered[1:]))  # noqa: B905, RUF007
    if mean is not UNSET:
        pairs += [(each, ("mean", mean)) for each in ordered[:1] if _percentile(each[0]) == 0]
        pairs += [(("mean", mean), each) for each in ordered[-1:] if _percentile(each[0]) == 100]
    for (low, lower), (high, higher) in pairs:
        if lower > higher:
            yield f"its {metric}'s {low}, {lower:,} {unit}, is above its {high}, {higher:,} {unit}"


def statistic_mismatch(spec: Any, wanted: str) -> str | None:
    """`wanted` is the primary statistic of a benchmark run's protocol."""
    if spec.timing is UNSET:
        stated = spec.measurements[0].statistic if spec.measurements else wanted
    else:
        stated, latency = spec.timing.primary_statistic, spec.timing.latency_ns
        if stated == wanted and stated in ("mean", "median") and getattr(latency, stated) is UNSET:
            return f"its protocol asks for the {wanted}, and it gives none, so another statistic is ranked in its place"
    return None if stated == wanted else f"it reports the {stated}, and its protocol asks for the {wanted}"


def implausible(run: Run) -> str | None:
    if not run.passed or run.value is None or run.unit is None or run.value > 0:
        return None
    found = measure(run.unit)
    if found.is_time or (run.value < 0 and found.lower_is_better is not None):
        return f"it passed with {run.value:g} {run.unit}, which no measurement can give"
    return None


def outliers(group: list[Standing]) -> Iterator[tuple[Run, str]]:
    """The leaders of a ranked group that are ten times ahead of the best run of any other implementation.

    A leader's own reruns are passed over, or reporting a number twice would hide it.
    """
    ranked = [each for each in group if each.rank]
    for leader in (each.run for each in ranked if each.rank == 1):
        behind = [each.run for each in ranked if each.rank != 1]
        runner_up = next((run for run in behind if run.subject != leader.subject), None)
        ratio = ranking.speedup(leader, runner_up) if runner_up else None
        if ratio and ratio >= OUTLIER_RATIO:
            yield leader, f"it leads its group by {ratio:,.1f} times"
