"""Which figures a report has, and their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.figure import Figure

from basisfit.contest.phrases import finished
from basisfit.contest.results import Result, ResultPlots, Results
from basisfit.plot.contest.canvas import figure_of
from basisfit.plot.contest.curves import curve_figures
from basisfit.plot.contest.effects import effect_figures
from basisfit.plot.contest.errors import coverage_figures, prediction_figures
from basisfit.plot.contest.insides import coefficient_figures, kernel_figures
from basisfit.plot.contest.panels import FigureSpec, Subject
from basisfit.plot.contest.ranking import ranking_figure, size_figure
from basisfit.plot.contest.surfaces import surface_figures
from basisfit.plot.style import house_style

# Many targets share this many methods' panels, which keeps a page small and quick to draw.
_MAX_METHODS_DRAWN = 30
# However many targets there are, each has panels for this many methods.
_MIN_METHODS_PER_TARGET = 3
# The name of a figure's file holds at most this many characters of its target's.
_MAX_TARGET_CHARACTERS = 40
# These figures are drawn only for the largest budget.
_OF_LARGEST_BUDGET = (
    curve_figures,
    surface_figures,
    effect_figures,
    prediction_figures,
    coverage_figures,
    coefficient_figures,
    kernel_figures,
)


@dataclass(frozen=True)
class Chapter:
    """One target: its results by rising budget, a ranking for each, and its other figures.

    `left_out` names the methods that finished, but have no panels of their own.
    """

    results: list[Result]
    rankings: list[FigureSpec]
    figures: list[FigureSpec]
    left_out: list[str]


def _subject(result: Result, plots: ResultPlots, results: Results) -> Subject:
    """Choose the methods to draw: the recommended, the best, and then the most accurate."""
    names = [name for name in finished(result) if name in plots.plot_data]
    room = max(_MAX_METHODS_DRAWN // len(results.setup.targets), _MIN_METHODS_PER_TARGET)
    wanted = (result.verdict.take, result.verdict.best)
    kept = sorted(names, key=lambda name: name not in wanted)[:room]
    plot_data = {name: plots.plot_data[name] for name in names if name in kept}
    against_truth = results.setup.kind == "experiment"
    return Subject(result, plots.shared, plot_data, against_truth)


def _chapter(results: list[Result], subject: Subject, prefix: str) -> Chapter:
    """Return the chapter on one target's results. `prefix` opens the names of its figures."""
    has_several_budgets = len(results) > 1
    rankings = []
    for result in results:
        name = f"ranking-{result.budget}" if has_several_budgets else "ranking"
        rankings.append(replace(ranking_figure(result, subject.target), name=prefix + name))
    figures = [size_figure(results, subject.target)] if has_several_budgets else []
    if subject.plot_data:
        figures += [spec for figures_of in _OF_LARGEST_BUDGET for spec in figures_of(subject)]
    return Chapter(
        results=results,
        rankings=rankings,
        figures=[replace(spec, name=prefix + spec.name) for spec in figures],
        left_out=[name for name in finished(subject.result) if name not in subject.plot_data],
    )


def chapters(results: Results, plots: Sequence[ResultPlots]) -> list[Chapter]:
    """Return a chapter for each target. Nothing is drawn yet."""
    targets = results.setup.targets
    by_budget = sorted(zip(results.results, plots, strict=True), key=lambda pair: pair[0].budget)
    planned = []
    for number, target in enumerate(targets, start=1):
        own = [(result, drawn) for result, drawn in by_budget if result.target == target]
        largest, largest_plots = own[-1]
        words = re.findall("[a-z0-9]+", target[:_MAX_TARGET_CHARACTERS].lower())
        prefix = "-".join([str(number), *words, ""]) if len(targets) > 1 else ""
        subject = _subject(largest, largest_plots, results)
        planned.append(_chapter([result for result, _ in own], subject, prefix))
    return planned


def all_figures(results: Results, plots: Sequence[ResultPlots]) -> dict[str, Figure]:
    """Return the report's figures, by the names of their files."""
    with house_style():
        return {
            spec.name: figure_of(spec.panels, spec.shape)
            for chapter in chapters(results, plots)
            for spec in (*chapter.rankings, *chapter.figures)
        }
