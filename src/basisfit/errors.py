"""The errors that basisfit raises on purpose. Each message names a cause and a cure."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from basisfit.messages import Note, Part, Spelling

# Takes news for the user that is no reason to stop.
Tell = Callable[[str], None]


def say_nothing(_: object) -> None:
    """Take news or progress for a caller that wants none."""


class BasisfitError(Exception):
    """An error whose message is a `Note`: texts and options, under a `code`."""

    default_code = "error"

    def __init__(self, *parts: Part, code: str | None = None) -> None:
        self.message = Note(code or self.default_code, *parts)
        super().__init__(self.message.text)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, self.__dict__

    @property
    def code(self) -> str:
        """A short, stable name for the kind of fault, such as "unknown-column"."""
        return self.message.code

    @property
    def text(self) -> str:
        """The cause and the cure."""
        return self.message.text

    @property
    def option(self) -> str | None:
        """The keyword of the first option that the cure names, if it names any."""
        return self.message.option


class InputError(BasisfitError, ValueError):
    """Bad input or usage. The command line prints the message and exits with status 2.

    Attributes
    ----------
    code : str
        A short, stable name for the kind of fault, such as "unknown-column".
    text : str
        The cause and the cure.
    option : str or None
        The keyword of the first option that the cure names.

    Examples
    --------
    >>> import basisfit
    >>> try:
    ...     basisfit.fit({"time": [1, 2, 3], "level": [2, 4, 6]}, "levle")
    ... except basisfit.InputError as error:
    ...     print(error.code, error.text, sep=": ")
    unknown-column: There is no column 'levle'. Did you mean 'level'?
    """

    default_code = "bad-input"


class NotApplicable(InputError):
    """A method cannot run on this data. A contest records it as skipped, with the reason."""

    default_code = "not-applicable"


class RunError(BasisfitError, RuntimeError):
    """A sound request could not be carried out: a full disk, a lost cluster. Exit status 1."""

    default_code = "run-failed"


@contextmanager
def errors_spelled(spelling: Spelling) -> Iterator[None]:
    """Have the errors that leave the block name their options as one front does."""
    try:
        yield
    except BasisfitError as error:
        error.message = error.message.spelled(spelling)
        error.args = (error.message.text,)
        raise


def raise_if_interrupted(error: BaseException) -> None:
    """Raise the interruption, such as Ctrl-C, that a library has turned into this error, if any."""
    earlier = error.__context__
    while isinstance(earlier, Exception):
        earlier = earlier.__context__
    if earlier is not None:
        raise earlier
