"""The two C files. The header says all that a caller needs to know."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from basisfit.errors import InputError
from basisfit.export import description
from basisfit.export.artefact import Artefact, Request
from basisfit.export.c.precision import precision_notes
from basisfit.export.c.source import Source
from basisfit.export.description import paragraph
from basisfit.export.portable import portable
from basisfit.messages import Note
from basisfit.model.lowering.cost import cost_of
from basisfit.model.lowering.program import Program


def _declarations(request: Request, source: Source) -> str:
    """Return the prototype of each function, under a comment on what it gives."""
    sentences = {
        "predict": "The prediction for one row of inputs.",
        "outside": f"1 where the prediction is a guess: {description.OUTSIDE}. Else 0.",
    }
    if request.gradient:
        sentences["gradient"] = f"{description.GRADIENT} g is as long as x."
    if request.level:
        sentences["interval"] = description.interval_sentence(request.level)
    return "\n\n".join(
        textwrap.fill(f"/* {sentence} */", 99, subsequent_indent="   ")
        + f"\n{source.signature(function)};"
        for function, sentence in sentences.items()
    )


def _header(request: Request, program: Program, source: Source, notes: Sequence[Note]) -> str:
    """Return the text of the header."""
    model = request.model
    name = request.name
    cost = cost_of(program.prediction)
    size = "a float has 32" if request.pure_float else "a double has 64"
    about = [
        *description.summary(model),
        *(line for note in notes for line in paragraph(note)),
        *description.input_lines(model, "x[{}]"),
        *paragraph(
            f"Memory: {source.table_bytes} bytes of constant tables, of which {name}_predict reads "
            f"{cost.bytes}, and at most {source.stack_bytes} bytes of arrays on the "
            "stack. There is no allocation and no state, so any thread may call. A prediction "
            f"takes about {cost.operations} operations, of which {cost.calls} are math functions."
        ),
        *paragraph(
            "Compile as C99 or C++ and link with -lm. -ffast-math and -Ofast erase the tests for "
            f"NaN, so the source refuses them. All figures assume that {size} bits."
        ),
    ]
    comment = "\n".join(f" * {line}".rstrip() for line in about)
    return f"""/*
{comment}
 */
#ifndef BASISFIT_{name}_H
#define BASISFIT_{name}_H

/* The length of x. */
#define {name.upper()}_INPUTS {len(model.schema.columns)}

#ifdef __cplusplus
extern "C" {{
#endif

{_declarations(request, source)}

#ifdef __cplusplus
}}
#endif

#endif
"""


def _check_header(header: Path) -> None:
    """Refuse a header whose name cannot stand in an #include."""
    if not header.name.isprintable() or re.search(r'["\\]|\?\?', header.name):
        raise InputError(
            f"C cannot #include a header named {header.name!r}. Choose a file name without "
            "double quotes, backslashes, ?? or control characters.",
            code="bad-name",
        )


def write(request: Request, program: Program) -> Artefact:
    """Return the source file and its header."""
    program = portable(program, native=("erf", "erfc", "gamma"))
    header = request.path.with_suffix(".h")
    _check_header(header)
    notes = precision_notes(request, program) if request.float32 or request.pure_float else ()
    source = Source(program, request.name)
    texts = {
        request.path: source.text(header.name),
        header: _header(request, program, source, notes),
    }
    return Artefact({path: text.encode() for path, text in texts.items()}, notes)
