"""The entry point of the command line."""

from basisfit.cli.interrupts import stopping_on_signals


def main() -> None:
    """Run a command. Loading the commands takes long enough for a user to interrupt it."""
    with stopping_on_signals():
        from basisfit.cli import main as commands
    commands.main()


if __name__ == "__main__":
    main()
