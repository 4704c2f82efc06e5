"""The flag for conditions on inputs, which `design`, `optimize` and `suggest` share."""

from typing import Annotated

from basisfit.cli.options import flag

SubjectTo = Annotated[
    list[str] | None,
    flag("--subject-to", "TEXT", 'A condition on inputs, such as "a + b <= 0.8". Repeatable.'),
]
