"""The phrases and small facts that tables, figures and pages share."""

from statistics import fmean

from basisfit.contest.results import MethodResult, Result, Setup
from basisfit.wording import counted, figure

_REPEATS = {
    "rows": ("split", ""),
    "groups": ("split", " by group"),
    "time": ("split", " from past to future"),
    "fresh": ("seed", ""),
}


def rmse(method: MethodResult) -> float:
    return float(fmean(method.test_mse) ** 0.5)


def r_squared(method: MethodResult) -> str:
    return "-" if method.r2 is None else f"{method.r2:z.4f}" if method.r2 > -99 else "< -99"


def error_at_size(method: MethodResult) -> str:
    ran = method.status == "ok"
    return f"{figure(rmse(method))} ({method.parameters})" if ran else method.status


def finished(result: Result) -> dict[str, MethodResult]:
    return {name: method for name, method in result.methods.items() if method.status == "ok"}


def standing(name: str, result: Result) -> str:
    if result.methods[name].kind == "reference":
        return "reference"
    return "best" if name == result.verdict.best else "tied" if name in result.verdict.tied else ""


def repeats(setup: Setup, target: int) -> str:
    noun, manner = _REPEATS[setup.split]
    return counted(setup.repeats[target], noun) + manner


def extent(result: Result, setup: Setup) -> str:
    """How much data and how many repeats stand behind a result."""
    target = setup.targets.index(result.target)
    size = (
        f"a budget of {result.budget:,} parameters" if setup.protocol == "tuned" else "fixed sizes"
    )
    return (
        f"{counted(setup.rows[target], 'row')}, {counted(len(setup.inputs), 'input')}, "
        f"{size}, {repeats(setup, target)}"
    )


def headline(result: Result) -> str:
    verdict = result.verdict
    return {"none": "Nothing clearly beats the mean", "linear": "A straight line is enough"}.get(
        verdict.advice, f"Take {verdict.take}"
    )


def key_figures(result: Result) -> list[tuple[str, str]]:
    """What a reader asks first of the recommended method, as values and their labels."""
    method = result.methods[result.verdict.take]
    figures = [
        (figure(rmse(method)), f"test RMSE of {result.verdict.take}"),
        (f"{method.parameters:,}", "parameter" + "s" * (method.parameters != 1)),
    ]
    if method.r2 is not None:
        figures.append((r_squared(method), "R²"))
    if method.coverage is not None:
        figures.append((f"{method.coverage:.0%}", "inside 90% intervals"))
    return figures


def unfinished(result: Result) -> list[tuple[str, MethodResult]]:
    return [(name, method) for name, method in result.methods.items() if method.status != "ok"]


def method_notes(result: Result) -> list[str]:
    """Each note once, after the methods that it is about unless it opens with one."""
    sources: dict[str, list[str]] = {}
    for name, method in result.methods.items():
        for note in method.notes:
            sources.setdefault(note, []).append(name)
    return [
        note if note.startswith(tuple(names)) else f"{', '.join(names)}: {note}"
        for note, names in sources.items()
    ]
