"""What `basisfit.fit` returns for several targets: a result for each, and one summary."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from basisfit.api.result import FitResult
from basisfit.api.sources import Rows
from basisfit.errors import InputError
from basisfit.files import check_destination, check_folder, check_writable, writing
from basisfit.messages import Note
from basisfit.model import file
from basisfit.wording import listed

_MODEL_ENDING = ".basisfit"
# Some system or other forbids these in a file's name: certain characters, and a dot at either end.
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|\.$')
# Windows keeps these names for devices, whatever their ending.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
# A name has at most 255 bytes, and a character up to 4.
_MAX_STEM_LENGTH = 55


def may_be_several(target: Any) -> bool:
    """Tell whether a target, as the user gave it, may stand for more than one column."""
    if isinstance(target, list | tuple) and all(isinstance(name, str) for name in target):
        return len(target) > 1 or any("," in name for name in target)
    if isinstance(target, str):
        return "," in target
    shape: Sequence[int] = getattr(target, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def rows_of_each(rows: Rows) -> list[Rows]:
    """Return the rows of each target alone. No target is an input of another."""
    return [
        Rows(rows.table, replace(rows.roles, targets=(target,)), [data])
        for target, data in zip(rows.roles.targets, rows.datasets, strict=True)
    ]


def file_stems(targets: Sequence[str]) -> list[str]:
    """Return a file's name for each target, which is valid everywhere and differs from the rest."""
    stems: dict[str, str] = {}
    for target in targets:
        plain = _FORBIDDEN.sub("_", target[:_MAX_STEM_LENGTH].strip()) or "_"
        if _DEVICE.fullmatch(plain):
            plain = f"_{plain}"
        stem = plain
        copies = 1
        # Many systems take names that differ only in case for the same.
        while stem.casefold() in stems:
            copies += 1
            stem = f"{plain}-{copies}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def model_paths(folder: Path, targets: Sequence[str], *sources: Any) -> list[Path]:
    """Return where each target's model goes, and refuse a folder that cannot take them all."""
    if not folder.is_dir() and (folder.suffix == _MODEL_ENDING or folder.exists()):
        raise InputError(
            f"Several targets give a model each, so they need a folder, and {folder} names a file. "
            "Give a folder's name, such as models.",
            code="several-targets",
        )
    paths = [folder / f"{stem}{_MODEL_ENDING}" for stem in file_stems(targets)]
    if not folder.is_dir():
        check_writable(folder)
        return paths
    check_folder(folder)
    for path in paths:
        check_destination(path, *sources)
        file.check_model_path(path)
    return paths


class Responses(Mapping[str, FitResult]):
    """The `FitResult` of each of several targets, by its name. It prints as the command does.

    Examples
    --------
    >>> import basisfit
    >>> table = {"temp": [1, 2, 3, 4], "rate": [2.1, 3.9, 6.1, 7.9], "cost": [9, 7.1, 4.9, 3]}
    >>> results = basisfit.fit(table, ["rate", "cost"], method="linear")
    >>> list(results)
    ['rate', 'cost']
    >>> results["cost"].predict([2.5]).round(1)
    array([6.])
    """

    def __init__(self, results: Sequence[FitResult]) -> None:
        self._results = {result.target: result for result in results}

    def __getitem__(self, target: str) -> FitResult:
        if target not in self._results:
            raise KeyError(f"No target is called {target!r}. They are {listed([*self])}.")
        return self._results[target]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def notes(self) -> list[Note]:
        """The notes that all targets share, once, and then the others under their target's name."""
        first, *others = self.values()
        shared = [note for note in first.notes if all(note in other.notes for other in others)]
        own = [
            Note(note.code, f"{target}: ", note)
            for target, result in self.items()
            for note in result.notes
            if note not in shared
        ]
        return shared + own

    def to_dict(self) -> dict[str, Any]:
        """Return what `basisfit fit --json` prints: `responses` lists that of each target alone."""
        return {"responses": [result.to_dict() for result in self.values()]}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write each model to TARGET.basisfit in a folder, which is made if need be.

        Parameters
        ----------
        folder : path
            Other files in it are left alone.
        """
        paths = model_paths(Path(folder), list(self))
        with writing(Path(folder)):
            Path(folder).mkdir(exist_ok=True)
        for result, path in zip(self.values(), paths, strict=True):
            result.save(path)

    def summary(self) -> str:
        """Return each target's results and then all side by side, without the notes."""
        from basisfit.report.responses_text import responses_text

        models = [result._model for result in self.values()]
        return responses_text(models, [result.summary() for result in self.values()])

    def __repr__(self) -> str:
        from basisfit.report.text import paragraph

        notes = "\n".join(paragraph(note, "Note: ") for note in self.notes)
        return f"{self.summary()}\n\n{notes}".rstrip()

    def _repr_html_(self) -> str:
        from basisfit.report.responses_text import responses_html

        models = [result._model for result in self.values()]
        return responses_html(models, [result._repr_html_() for result in self.values()])
