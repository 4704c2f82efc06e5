"""The model file: JSON that names its format and version, and carries a checksum of the model."""

import codecs
import hashlib
import os
import re
from pathlib import Path

import msgspec

from basisfit.errors import InputError
from basisfit.files import FORMAT_ENDINGS, FileKind, check_replaceable, starting_with, write_bytes
from basisfit.limits import MAX_MODEL_BYTES
from basisfit.model.migrations import migrated
from basisfit.model.model import ModelRecord
from basisfit.plain import Plain, from_json, require, to_json

FORMAT = "basisfit-model"
VERSION = 3
# A model file is JSON, and scripts name whatever they save .pkl or .joblib.
_OTHER_FORMATS = FORMAT_ENDINGS - {".json", ".pkl", ".joblib"}
_MODEL_FILE = FileKind("a model", starting_with(rb'\s*\{\s*"format"\s*:\s*"%b"' % FORMAT.encode()))


class _Heading(Plain, frozen=True, forbid_unknown_fields=False):
    """The fields that every version of the file has, including those to come."""

    format: str
    version: int


class _Envelope(_Heading, frozen=True):
    """A whole file, whose model is not decoded before its checksum has been tested."""

    sha256: str
    model: msgspec.Raw


def _checksum(body: bytes | msgspec.Raw) -> str:
    """Return the hash of some JSON without its spacing, which an editor may have changed."""
    return hashlib.sha256(msgspec.json.format(body, indent=-1)).hexdigest()


def check_model_path(path: Path, kind: FileKind = _MODEL_FILE) -> None:
    """Refuse a path to which a model cannot be saved."""
    ending = path.suffix.lower()
    if ending in _OTHER_FORMATS:
        raise InputError(
            f"A model file is not a {ending} file. End its name in .basisfit. Other formats come "
            "from exporting the model, or from predicting with it.",
            code="wrong-ending",
        )
    check_replaceable(path, kind)


def save(model: ModelRecord, path: str | os.PathLike[str], kind: FileKind = _MODEL_FILE) -> None:
    """Write a model's file. `kind` says which file it may replace."""
    check_model_path(Path(path), kind)
    body = to_json(model)
    envelope = _Envelope(FORMAT, VERSION, _checksum(body), msgspec.Raw(body))
    write_bytes(path, to_json(envelope), kind)


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(
                f"{path} is too large to be a model. Give the file that a fit saved.",
                code="not-a-model",
            )
        # An editor on Windows may add a byte-order mark when it saves the file.
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(
            f"Cannot read the model {path}: {error.strerror}. Give the file that a fit saved.",
            code="unreadable-file",
        ) from None


def _decoded(content: bytes, version: int) -> ModelRecord:
    """Return the model in a file of a known version, or raise ValueError if it is damaged."""
    require(version >= 1, f"there is no version {version}")
    envelope = from_json(content, _Envelope)
    require(_checksum(envelope.model) == envelope.sha256, "its checksum does not match")
    model = from_json(migrated(envelope.model, version), ModelRecord)
    require(model.explanation, "it has no explanation")
    return model


def load(path: str | os.PathLike[str]) -> ModelRecord:
    """Read a model's file of this or any earlier format version."""
    content = _content(Path(path))
    if not re.search(rb'"format"\s*:\s*"%b"' % FORMAT.encode(), content):
        raise InputError(
            f"{path} is not a basisfit model. Give the file that a fit saved.", code="not-a-model"
        )
    try:
        version = from_json(content, _Heading).version
        if version <= VERSION:
            return _decoded(content, version)
    except (ValueError, msgspec.MsgspecError) as error:
        raise InputError(
            f"The model {path} is damaged or cut short ({error}). Copy it again or fit it again.",
            code="damaged-file",
        ) from None
    raise InputError(
        f"{path} has format version {version}, which is newer than the {VERSION} that this "
        "basisfit reads. Upgrade basisfit.",
        code="newer-format",
    )
