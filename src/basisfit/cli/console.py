"""What every command says: results to standard output, all else to standard error."""

import json
import sys
from collections.abc import Iterable
from typing import Any


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def say(text: str, first: str = "") -> None:
    from basisfit.report.text import paragraph

    sys.stdout.flush()
    print(paragraph(text, first), file=sys.stderr, flush=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(note, "Note: ")


def compile_network_kernel() -> None:
    """Compile before any worker starts, so that it happens once and is not taken for a hang."""
    from basisfit.solve.adam import compile_kernel

    compile_kernel(lambda: say("Compiling the network trainer, which takes some seconds once."))
