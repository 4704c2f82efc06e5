"""Progress on standard error: a bar or a status line, or a few plain lines when piped."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from basisfit.api.contests import standings_of
from basisfit.cli.console import say
from basisfit.errors import Tell
from basisfit.report.text import columns
from basisfit.wording import figure, printable

News = TypeVar("News")
_SECONDS_BETWEEN_LINES = 10


def _seldom(show: Callable[[News], None]) -> Callable[[News], None]:
    last = time.monotonic()

    def watch(news: News) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            show(news)

    return watch


def _say_leaders(total: int, records: Any) -> None:
    leaders = ", ".join(f"{name} {figure(rmse)}" for name, rmse, _ in standings_of(records)[:3])
    if len(records) < total:
        say(f"{len(records)} of {total} fits. RMSE so far: {leaders}")


@contextmanager
def progress(total: int) -> Iterator[Callable[[Any], None]]:
    """Gives a function to call with the records so far."""
    if not sys.stderr.isatty():
        yield _seldom(partial(_say_leaders, total))
        return
    from rich import progress as bars
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    parts = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn()
    bar = bars.Progress(*parts, bars.TimeElapsedColumn(), bars.TimeRemainingColumn())
    task = bar.add_task("Fitting", total=total)

    def watch(records: Any) -> None:
        rows = [[name, figure(rmse, 4), f"{count}"] for name, rmse, count in standings_of(records)]
        stage = "Fitting" if len(records) < total else "Finishing"
        bar.update(task, completed=len(records), description=stage)
        live.update(Group(bar, Text(columns([["so far", "RMSE", "repeats"], *rows]))))

    with Live(bar, console=Console(stderr=True), transient=True, redirect_stdout=False) as live:
        yield watch


@contextmanager
def status() -> Iterator[Tell]:
    """Gives a function to call with what is being done."""
    if not sys.stderr.isatty():
        yield _seldom(say)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Fitting") as line:
        yield lambda text: line.update(Text(printable(text), no_wrap=True, overflow="ellipsis"))
