"""The files that a user takes away. Each is written by the library, as for its command."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from basisfit.api import curve_table
from basisfit.api.estimate_table import write_estimate_table
from basisfit.api.model import record_of, write_export
from basisfit.api.plots import write_plot
from basisfit.app.answers import Written
from basisfit.app.bench.pictures import subject_of
from basisfit.app.bench.results import result_of
from basisfit.app.bench.using import answered_rows
from basisfit.app.questions import Calculate, Draw, Fit, Write


def _write_of_fit(fit: Fit, kind: str, path: Path) -> Sequence[str]:
    """Write a file on a whole fit, and return any notes on it."""
    result = result_of(fit)
    if kind == "code":
        return write_export(result, path).notes
    if kind == "results":
        write = curve_table.write if result.curves else write_estimate_table
        write(record_of(result), path)
    elif kind == "report":
        result.report(path)
    elif kind == "model":
        result.save(path)
    else:
        shutil.copyfile(fit.source.folder / fit.source.name, path)
    return ()


def _as_one_file(path: Path) -> Path:
    """Return the file, or an archive if others came with it, as a header does with C."""
    paths = sorted(path.parent.iterdir())
    if len(paths) == 1:
        return path
    archive = path.with_name(f"{path.stem}-{path.suffix[1:]}.zip")
    with ZipFile(archive, "w", ZIP_DEFLATED) as packed:
        for each in paths:
            packed.write(each, each.name)
    return archive


def written(question: Write) -> Written:
    path = question.folder / question.name
    subject = question.subject
    notes: Sequence[str] = ()
    if isinstance(subject, Draw):
        result, options = subject_of(subject)
        write_plot(result._drawing(options), path)
    elif isinstance(subject, Calculate):
        answered_rows(subject).write(path)
    else:
        notes = _write_of_fit(subject, question.kind, path)
    return Written(_as_one_file(path), list(notes))
