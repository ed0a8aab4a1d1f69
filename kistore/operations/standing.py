"""Where runs stand in a set: their evidence levels, exclusions and ranks. Every command that shows a run asks here."""

from collections.abc import Iterator

from kistore.model import ranking
from kistore.model.ranking import Run, Standing
from kistore.storage.view import Group, View


class Judge:
    def __init__(self, view: View) -> None:
        self.view = view

    def group(self, group: Group, runs: list[Run] | None = None, *, min_evidence: str | None = None) -> list[Standing]:
        """A group's runs in order. With `min_evidence`, only those that reach it, ranked among themselves."""
        runs = self.view.runs(group.id) if runs is None else runs
        standings = [
            Standing(
                run, self._base_level(run, group), excluded=ranking.exclusion(run, has_metrics=run.kind == "ServingRun")
            )
            for run in runs
        ]
        if min_evidence:
            least = ranking.LEVELS.index(min_evidence)
            standings = [each for each in standings if ranking.LEVELS.index(each.evidence) >= least]
        return ranking.rank(standings)

    def groups(self, *, min_evidence: str | None = None) -> Iterator[tuple[Group, list[Standing]]]:
        for group, runs in self.view.groups():
            if standings := self.group(group, runs, min_evidence=min_evidence):
                yield group, standings

    def _base_level(self, run: Run, group: Group) -> str:
        if not run.has_raw:  # which settles it without a lookup
            return ranking.base_level(run, complete=False, names_source=False)
        subject = self.view.member(run.subject)
        return ranking.base_level(
            run, complete=not self.view.missing(run, group), names_source=bool(subject and subject.part)
        )
