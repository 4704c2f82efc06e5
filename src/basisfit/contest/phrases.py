"""The phrases and small facts that tables, figures and pages share."""

from statistics import fmean

from basisfit.contest.results import MethodResult, Result, Setup
from basisfit.wording import counted, figure

# For each kind of split, the noun that counts the repeats and the words that follow it.
_REPEAT_WORDS = {
    "rows": ("split", ""),
    "groups": ("split", " by group"),
    "time": ("split", " from past to future"),
    "fresh": ("seed", ""),
}
# The headlines of the verdicts that recommend no particular method.
_HEADLINES = {"none": "Nothing clearly beats the mean", "linear": "A straight line is enough"}
# A lower R² says nothing more, and would widen its column.
LOWEST_R2_SHOWN = -99


def rmse(method: MethodResult) -> float:
    """Return the root of a method's mean test error over all repeats."""
    return float(fmean(method.test_mse) ** 0.5)


def r_squared(method: MethodResult) -> str:
    if method.r2 is None:
        return "-"
    return f"{method.r2:z.4f}" if method.r2 > LOWEST_R2_SHOWN else f"< {LOWEST_R2_SHOWN}"


def error_at_size(method: MethodResult) -> str:
    """Return the RMSE with the number of parameters in brackets, or why there is none."""
    if method.status != "ok":
        return method.status
    return f"{figure(rmse(method))} ({method.parameters})"


def finished(result: Result) -> dict[str, MethodResult]:
    """Return the methods that ran in every repeat, from the least error up."""
    return {name: method for name, method in result.methods.items() if method.status == "ok"}


def standing(name: str, result: Result) -> str:
    """Return "reference", "best" or "tied" for such a method, and nothing for any other."""
    if result.methods[name].kind == "reference":
        return "reference"
    if name == result.verdict.best:
        return "best"
    return "tied" if name in result.verdict.tied else ""


def repeats(setup: Setup, target: int) -> str:
    """Return the number and kind of a target's repeats, such as "10 splits by group"."""
    noun, manner = _REPEAT_WORDS[setup.split]
    return counted(setup.repeats[target], noun) + manner


def extent(result: Result, setup: Setup) -> str:
    """Say how much data and how many repeats stand behind a result."""
    target = setup.targets.index(result.target)
    rows = counted(setup.rows[target], "row")
    inputs = counted(len(setup.inputs), "input")
    size = "fixed sizes"
    if setup.protocol == "tuned":
        size = f"a budget of {result.budget:,} parameters"
    return f"{rows}, {inputs}, {size}, {repeats(setup, target)}"


def headline(result: Result) -> str:
    return _HEADLINES.get(result.verdict.advice, f"Take {result.verdict.take}")


def key_figures(result: Result) -> list[tuple[str, str]]:
    """Return what a reader asks first of the recommended method, as values and their labels."""
    method = result.methods[result.verdict.take]
    figures = [
        (figure(rmse(method)), f"test RMSE of {result.verdict.take}"),
        (f"{method.parameters:,}", "parameter" if method.parameters == 1 else "parameters"),
    ]
    if method.r2 is not None:
        figures.append((r_squared(method), "R²"))
    if method.coverage is not None:
        figures.append((f"{method.coverage:.0%}", "inside 90% intervals"))
    return figures


def unfinished(result: Result) -> list[tuple[str, MethodResult]]:
    """Return the methods that failed or were skipped, with their names."""
    return [(name, method) for name, method in result.methods.items() if method.status != "ok"]


def method_notes(result: Result) -> list[str]:
    """Return each note once as text, after the names of its methods unless it opens with one."""
    sources: dict[str, list[str]] = {}
    for name, method in result.methods.items():
        for note in method.notes:
            sources.setdefault(note, []).append(name)
    return [
        note if note.startswith(tuple(names)) else f"{', '.join(names)}: {note}"
        for note, names in sources.items()
    ]
