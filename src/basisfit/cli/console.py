"""What every command says: results to standard output, all else to standard error."""

import json
import sys
from collections.abc import Iterable
from typing import Any

from basisfit.cli.spelling import as_flag
from basisfit.messages import Note


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def say(text: str, first: str = "") -> None:
    from basisfit.report.text import paragraph

    if isinstance(text, Note):
        text = text.spelled(as_flag)
    sys.stdout.flush()
    print(paragraph(text, first), file=sys.stderr, flush=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(note, "Note: ")
