"""The C header: all that a caller needs to know."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from basisfit.export.description import OUTSIDE, RAW_INPUTS, input_lines, summary
from basisfit.model.model import Model


@dataclass(frozen=True)
class Footprint:
    """Bytes, where a double has 8 and an int 4."""

    tables: int
    predict_tables: int
    stack: int


def _paragraph(text: str) -> list[str]:
    return ["", *textwrap.wrap(text, 96)]


def header_text(model: Model, name: str, footprint: Footprint, notes: Sequence[str]) -> str:
    about = [
        *summary(model),
        *(line for note in notes for line in _paragraph(note)),
        *_paragraph(f"{RAW_INPUTS} The ranges are those seen in training."),
        "",
        *input_lines(model, "x[{}]"),
        *_paragraph(
            f"Memory: {footprint.tables} bytes of constant tables, of which {name}_predict reads "
            f"{footprint.predict_tables}, and at most {footprint.stack} bytes of arrays on the "
            "stack. There is no allocation and no state, so any thread may call."
        ),
        *_paragraph(
            "Compile as C99 or C++ and link with -lm. -ffast-math and -Ofast erase the tests for "
            "NaN, so the source refuses them. All figures assume that a double has 64 bits."
        ),
    ]
    comment = "\n".join(f" * {line}".rstrip() for line in about)
    flagged = "\n   ".join(
        textwrap.wrap(f"1 where the prediction is a guess: {OUTSIDE}. Else 0.", 94)
    )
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

/* The prediction for one row of inputs. */
double {name}_predict(const double *x);

/* {flagged} */
int {name}_outside(const double *x);

#ifdef __cplusplus
}}
#endif

#endif
"""
