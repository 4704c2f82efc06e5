"""Plain data: frozen records that go to and from JSON, with every type checked on the way in."""

import base64
import math
from typing import Any, TypeVar

import msgspec
import numpy as np

from basisfit.arrays import Ints
from basisfit.messages import Note, Option, Spelling

T = TypeVar("T")


class Plain(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A record of numbers, text, arrays and other such records.

    A field that it does not know may change what the others mean, so reading refuses it.
    """


class _Packed(msgspec.Struct):
    shape: tuple[int, ...]
    type: str
    base64: str


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class _PackedNote(msgspec.Struct, forbid_unknown_fields=True):
    code: str
    parts: tuple[str | Option, ...]


def _pack(value: Any) -> Any:
    if isinstance(value, Note):
        return _PackedNote(value.code, value.parts)
    if isinstance(value, np.generic):
        return value.item()
    whole = value.dtype.kind in "iu"
    content = value.astype("<i8" if whole else "<f8").tobytes()
    return _Packed(value.shape, "int64" if whole else "float64", base64.b64encode(content).decode())


def _unpack_note(value: Any) -> Note:
    # Files of versions 1 and 2, and the results that other programs read, hold only the text.
    if isinstance(value, str):
        return Note("note", value)
    packed = msgspec.convert(value, _PackedNote)
    return Note(packed.code, *packed.parts)


def _unpack(wanted: Any, value: Any) -> Any:
    if wanted is Note:
        return _unpack_note(value)
    packed = msgspec.convert(value, _Packed)
    whole = wanted == Ints
    require(packed.type == ("int64" if whole else "float64"), "an array has the wrong type")
    array = np.frombuffer(base64.b64decode(packed.base64, validate=True), "<i8" if whole else "<f8")
    require(min(packed.shape, default=-1) >= 0, "an array has no shape")
    require(array.size == math.prod(packed.shape), "an array does not fill its shape")
    require(np.isfinite(array).all(), "an array holds a number that is not finite")
    return array.reshape(packed.shape).copy()


def to_json(value: Any) -> bytes:
    """Strict JSON: a number that is not finite becomes null."""
    return msgspec.json.encode(value, enc_hook=_pack)


def to_builtins(value: Any) -> Any:
    """Return the dicts, lists and numbers of the JSON that users read. A note is its text there."""

    def pack(item: Any) -> Any:
        return item.text if isinstance(item, Note) else _pack(item)

    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=pack))


def respelled(value: T, spelling: Spelling) -> T:
    """Return a record, tuple or dict in which every note names its options as one front does."""
    result: Any = value
    if isinstance(value, Note):
        result = value.spelled(spelling)
    elif isinstance(value, tuple):
        result = tuple(respelled(item, spelling) for item in value)
    elif isinstance(value, dict):
        result = {key: respelled(item, spelling) for key, item in value.items()}
    elif isinstance(value, Plain):
        result = msgspec.structs.replace(
            value, **respelled(msgspec.structs.asdict(value), spelling)
        )
    return result


def from_json(content: bytes | msgspec.Raw, kind: type[T]) -> T:
    """Read a record, or raise ValueError to say what is wrong and where."""
    try:
        return msgspec.json.decode(content, type=kind, dec_hook=_unpack)
    except (msgspec.MsgspecError, RecursionError, OverflowError, IndexError) as error:
        raise ValueError(str(error)) from None
