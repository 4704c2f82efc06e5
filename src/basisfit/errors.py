"""The errors that basisfit raises on purpose. Each message names a cause and a cure."""

from collections.abc import Callable

# Takes news for the user that is no reason to stop.
Tell = Callable[[str], None]


class InputError(ValueError):
    """Bad input or usage. The command line prints the message and exits with status 2."""


class NotApplicable(InputError):
    """A method cannot run on this data. A contest records it as skipped, with the reason."""


class RunError(RuntimeError):
    """A sound request could not be carried out: a full disk, a lost cluster. Exit status 1."""
