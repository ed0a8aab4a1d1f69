"""`export`: a set, or part of one, in a form that other tools read."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from kistore.errors import InputError
from kistore.model.reporter import Reporter
from kistore.operations import destinations
from kistore.operations.exported import Exported
from kistore.operations.filtering import Filters, check_choice
from kistore.operations.standing import Judge

FORMATS = ("jsonl", "csv", "parquet", "submission")
_BY_SUFFIX = {".csv": "csv", ".parquet": "parquet", ".yaml": "submission", ".yml": "submission"}


def export(
    judge: Judge,
    filters: Filters,
    to: Path | IO[bytes],
    reporter: Reporter,
    *,
    format: str | None = None,
    project: str | None = None,
) -> Exported:
    check_choice("format", format, FORMATS)
    format = format or (_BY_SUFFIX.get(to.suffix.lower()) if isinstance(to, Path) else None) or "jsonl"
    if project is not None and format != "submission":
        raise InputError("--project is for a submission", "Add --format submission, or leave it out.")
    result = Exported(format=format, file=str(to) if isinstance(to, Path) else None)
    with destinations.whole_file(to) if isinstance(to, Path) else destinations.buffered(to) as stream:
        for piece in _pieces(judge, filters, result, reporter, project):
            stream.write(piece)
    return result


def _pieces(
    judge: Judge, filters: Filters, result: Exported, reporter: Reporter, project: str | None
) -> Iterator[bytes]:
    if result.format == "jsonl":
        from kistore.operations.export_manifests import json_lines

        return json_lines(judge, filters, result, reporter)
    if result.format == "submission":
        from kistore.operations.export_submission import submission

        return submission(judge, filters, result, project)
    from kistore.operations import export_tables

    write = export_tables.as_csv if result.format == "csv" else export_tables.as_parquet
    return write(export_tables.rows(judge, filters, result, reporter))
