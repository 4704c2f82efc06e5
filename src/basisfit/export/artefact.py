"""What a printer is asked for, and what it makes: held in memory until all can be written."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from basisfit.export.marks import kind_of
from basisfit.files import replacing
from basisfit.messages import Note
from basisfit.model.model import ModelRecord


@dataclass(frozen=True)
class Request:
    """A model to export, and the options. `level` is that of the interval, if one is wanted."""

    model: ModelRecord
    path: Path
    name: str = "model"
    float32: bool = False
    gradient: bool = False
    level: float | None = None
    pure_float: bool = False


@dataclass(frozen=True)
class Artefact:
    """The content of each file of an export, and notes for the user."""

    files: dict[Path, bytes]
    notes: tuple[Note, ...] = ()

    def write(self) -> None:
        """Write the files. None takes its place before every one has been written in full."""
        with ExitStack() as stack:
            for path, content in self.files.items():
                stream = stack.enter_context(replacing(path, kind_of(path)))
                stream.write(content)
                stream.flush()
                # A full disk may show only now. A pipe cannot be synced.
                if path.is_file() or not path.exists():
                    os.fsync(stream.fileno())
