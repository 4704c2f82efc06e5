"""The entry point of the command line."""

import gc

from basisfit.cli.interrupts import stopping_on_signals

# Python looks for cycles after 700 new objects. Imports make many objects and hardly any garbage,
# and those searches took a fifteenth of the wait for a small fit.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main() -> None:
    """Run a command. Loading the commands takes long enough for a user to interrupt it."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with stopping_on_signals():
        from basisfit.cli import main as commands
    try:
        commands.main()
    finally:
        # Otherwise Python would search all modules for garbage as it exits, which takes as long.
        gc.freeze()


if __name__ == "__main__":
    main()
