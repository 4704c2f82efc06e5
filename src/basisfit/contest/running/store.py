"""A result folder in use: reserved for one study, locked for one run, and filled as work ends."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from basisfit._version import __version__
from basisfit.contest.records import Record, Trial
from basisfit.contest.results import Setup
from basisfit.contest.running import folder
from basisfit.errors import InputError, Tell
from basisfit.files import RESERVED, check_folder, check_replaceable, remove_scratch, writing
from basisfit.messages import Note
from basisfit.model import file
from basisfit.model.model import ModelRecord

_FILES = (folder.RESULTS, folder.PLOTS, folder.REPORT)
_FOLDERS = (folder.TRIALS, folder.MODELS, folder.FIGURES)
_CURE = "Choose another folder, or delete this one to start afresh."


@dataclass(frozen=True)
class Store:
    """An open result folder. `resumed` says that it held this study before."""

    path: Path
    setup: Setup
    resumed: bool
    tell: Tell

    def finished(self, trials: Iterable[Trial]) -> dict[Trial, Record]:
        """Return the saved records, except failures, whose cause may have passed."""
        if not self.resumed:
            return {}
        records = {}
        damaged = []
        for trial in trials:
            try:
                record = folder.read_trial(self.path, trial)
            except FileNotFoundError:
                continue
            except (OSError, ValueError):
                damaged.append(folder.trial_path(self.path, trial))
                continue
            if record.status != "failed":
                records[trial] = record
        if damaged:
            more = f", and so are {len(damaged) - 1} more" if len(damaged) > 1 else ""
            news = f"{damaged[0]} is damaged{more}. Damaged trials are run again."
            self.tell(Note("damaged-file", news))
        return records

    def keep(self, record: Record) -> None:
        folder.write_trial(self.path, record)

    def model(self, target: int, method: str, budget: int) -> ModelRecord | None:
        """Return a saved final model, or None if it is absent or damaged."""
        path = self.path / folder.model_name(self.setup, target, method, budget)
        if not path.exists():
            return None
        try:
            return file.load(path)
        except InputError:
            self.tell(Note("damaged-file", f"{path} is damaged. The model is fitted again."))
            return None

    def keep_model(self, model: ModelRecord, target: int, method: str, budget: int) -> None:
        path = self.path / folder.model_name(self.setup, target, method, budget)
        file.save(model, path, RESERVED)


def _check_label(path: Path, setup: Setup) -> None:
    """Refuse a folder that another version of basisfit, or another study, has written."""
    label = folder.read_label(path)
    if label.basisfit != __version__:
        raise InputError(
            f"{path} holds trials from basisfit {label.basisfit}, which this version, "
            f"{__version__}, might fit differently. {_CURE}",
            code="other-study",
        )
    fields = [
        name
        for name in Setup.__struct_fields__
        if getattr(label.setup, name) != getattr(setup, name)
    ]
    if fields:
        differences = ", ".join(name.removesuffix("_sha256") for name in fields)
        if set(label.setup.methods) == set(setup.methods):
            differences = differences.replace("methods", "the order of methods")
        raise InputError(
            f"{path} holds a different study: it differs in {differences}. {_CURE}",
            code="other-study",
        )


def _is_vacant(path: Path) -> bool:
    """Tell whether writing to this path would overwrite nothing."""
    return not os.path.lexists(path) or (path.name in _FOLDERS and _is_empty_folder(path))


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _holds_study(path: Path, setup: Setup) -> bool:
    """Return True if the folder holds this study and False if it holds none, or else refuse it."""
    check_folder(path)
    taken = [name for name in (*_FILES, *_FOLDERS) if not _is_vacant(path / name)]
    # The label is looked for last because a run that is just starting writes it first.
    if os.path.lexists(path / folder.STUDY):
        _check_label(path, setup)
        for name in _FOLDERS:
            check_folder(path / name)
        for name, kind in folder.KINDS.items():
            check_replaceable(path / name, kind)
        return True
    if taken:
        raise InputError(
            f"{path} has no {folder.STUDY}, so its {', '.join(taken)} may be someone else's and "
            "could be overwritten. Choose another folder.",
            code="foreign-file",
        )
    return False


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Lock a folder. The system drops the lock with its process, so a file left behind is idle."""
    lock = FileLock(path / folder.LOCK, timeout=0)
    with writing(path / folder.LOCK):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is using {path}. Wait for it to end, or choose another folder.",
                code="folder-in-use",
            ) from None
    try:
        yield
    finally:
        lock.release()


def _release_if_empty(path: Path) -> None:
    """Remove the label of a run that saved nothing, so that another study can use the folder."""
    with suppress(OSError):
        if all(_is_vacant(path / name) for name in (*_FILES, *_FOLDERS)):
            (path / folder.STUDY).unlink()
            for name in (folder.TRIALS, folder.MODELS):
                (path / name).rmdir()


@contextmanager
def open_store(path: Path, setup: Setup, tell: Tell) -> Iterator[Store]:
    """Yield the store of a study's folder, which is created if need be and locked meanwhile."""
    with writing(path):
        # Once before the lock, so that a refused folder gains no file, and once under it.
        _holds_study(path, setup)
        path.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        with writing(path):
            resumed = _holds_study(path, setup)
        try:
            if not resumed:
                folder.write_label(path, setup)
            for name in (folder.TRIALS, folder.MODELS):
                with writing(path / name):
                    (path / name).mkdir(exist_ok=True)
                remove_scratch(path / name)
            yield Store(path, setup, resumed, tell)
        except Exception:
            _release_if_empty(path)
            raise
