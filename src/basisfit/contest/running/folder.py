"""The format of a result folder. Every later release must open what this one writes."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from basisfit._version import __version__
from basisfit.contest.records import Record, Trial
from basisfit.contest.results import FORMAT_VERSION, ResultPlots, Results, Setup
from basisfit.errors import InputError
from basisfit.files import RESERVED, FileKind, starting_with, write_bytes
from basisfit.messages import Option
from basisfit.plain import Plain, from_json, require, to_builtins, to_json

# The files of a folder.
STUDY = "study.json"
RESULTS = "result.json"
PLOTS = "drawings.json"
REPORT = "report.html"
LOCK = ".basisfit.lock"
# Its subfolders.
TRIALS = "trials"
MODELS = "models"
FIGURES = "figures"

# A file's name holds at most this many characters of its target's, as systems limit its length.
MAX_TARGET_CHARACTERS = 40

FORMAT = "basisfit-results"

REPORT_FILE = FileKind("a report", starting_with(rb'\s*<!doctype html>.*?"label">basisfit report'))
# The files at the top of a folder, whose names a user might also choose.
KINDS = {
    RESULTS: FileKind("a file of results", starting_with(rb'\{\s*"results"\s*:\s*\[')),
    PLOTS: FileKind("a file of drawings", starting_with(rb'\[\s*(\]|\{\s*"scene")')),
    REPORT: REPORT_FILE,
}


class _Versioned(Plain, frozen=True, forbid_unknown_fields=False):
    format_version: int


class Label(_Versioned, frozen=True):
    """Whose folder this is. It is written first and never changes."""

    format: str
    basisfit: str
    setup: Setup


class _SavedTrial(Plain, frozen=True):
    sha256: str
    record: msgspec.Raw


@contextmanager
def _reading(path: Path, cure: str) -> Iterator[bytes]:
    """Yield a file's bytes, and turn a failure to read or decode them into an `InputError`."""
    try:
        yield path.read_bytes()
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. {cure}", code="unreadable-file"
        ) from None
    except ValueError as error:
        raise InputError(
            f"{path} is damaged or not from basisfit ({error}). {cure}", code="damaged-file"
        ) from None


def _check_version(path: Path, content: bytes) -> None:
    version = from_json(content, _Versioned).format_version
    require(version >= 1, f"there is no version {version}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than the {FORMAT_VERSION} that "
            "this basisfit reads. Upgrade basisfit.",
            code="newer-format",
        )


def _write_if_changed(path: Path, content: bytes, kind: FileKind) -> bool:
    """Write a file unless it has this content already, and tell whether it was written."""
    with suppress(OSError):
        if path.read_bytes() == content:
            return False
    write_bytes(path, content, kind)
    return True


def write_label(folder: Path, setup: Setup) -> None:
    write_bytes(folder / STUDY, to_json(Label(FORMAT_VERSION, FORMAT, __version__, setup)))


def read_label(folder: Path) -> Label:
    with _reading(folder / STUDY, "Choose another folder.") as content:
        _check_version(folder / STUDY, content)
        label = from_json(content, Label)
        require(label.format == FORMAT, f"its format is {label.format!r}")
        return label


def trial_path(folder: Path, trial: Trial) -> Path:
    method = quote(trial.method, safe="")
    return folder / TRIALS / f"{trial.target + 1}-{trial.repeat + 1}-{method}-{trial.budget}.json"


def write_trial(folder: Path, record: Record) -> None:
    body = to_json(record)
    saved = _SavedTrial(hashlib.sha256(body).hexdigest(), msgspec.Raw(body))
    _write_if_changed(trial_path(folder, record.trial), to_json(saved), RESERVED)


def read_trial(folder: Path, trial: Trial) -> Record:
    """Return a trial's saved record. Raise OSError, or ValueError if its file is damaged."""
    saved = from_json(trial_path(folder, trial).read_bytes(), _SavedTrial)
    require(hashlib.sha256(saved.record).hexdigest() == saved.sha256, "a wrong checksum")
    record = from_json(saved.record, Record)
    require(record.trial == trial, "the record of another trial")
    return record


def model_name(setup: Setup, target: int, method: str, budget: int) -> str:
    """Return the path of a final model within the folder."""
    name = re.sub("[^A-Za-z0-9]", "_", setup.targets[target][:MAX_TARGET_CHARACTERS])
    number = f"{target + 1}-" if len(setup.targets) > 1 else ""
    return f"{MODELS}/{number}{name}-{quote(method, safe='')}-{budget}.basisfit"


def write_results(folder: Path, results: Results, plots: Sequence[ResultPlots]) -> bool:
    """Write the results and their plot data, and tell whether either differs from before."""
    plots_changed = _write_if_changed(folder / PLOTS, to_json(plots), KINDS[PLOTS])
    # Other programs read this file, so its notes are plain text.
    document = to_json(to_builtins(results))
    results_changed = _write_if_changed(folder / RESULTS, document, KINDS[RESULTS])
    return results_changed or plots_changed


def report_is_current(folder: Path) -> bool:
    """Tell whether the folder has a report that is no older than its results."""
    try:
        return (folder / REPORT).stat().st_mtime_ns >= (folder / RESULTS).stat().st_mtime_ns
    except OSError:
        return False


def read_results(folder: Path) -> tuple[Results, tuple[ResultPlots, ...]]:
    """Return the results of a finished study, and the plot data of each."""
    cure = "Run the command that made the folder again."
    with suppress(OSError):
        if not (folder / RESULTS).exists():
            if not (folder / STUDY).exists():
                raise InputError(
                    f"{folder} holds no results. Give a folder from ",
                    Option("out"),
                    ".",
                    code="no-results",
                )
            read_label(folder)
            raise InputError(
                f"The study in {folder} is not finished. {cure}", code="unfinished-study"
            )
    with _reading(folder / RESULTS, cure) as content:
        _check_version(folder / RESULTS, content)
        results = from_json(content, Results)
    with _reading(folder / PLOTS, cure) as content:
        plots = from_json(content, tuple[ResultPlots, ...])
        require(len(plots) == len(results.results), f"it does not match {RESULTS}")
    return results, plots
