"""Which figures a report has, and their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.figure import Figure

from basisfit.contest.phrases import finished
from basisfit.contest.results import Result, ResultPlots, Results
from basisfit.plot.canvas import figure_of, house_style
from basisfit.plot.figures.curves import curve_figures
from basisfit.plot.figures.effects import effect_figures
from basisfit.plot.figures.errors import coverage_figures, prediction_figures
from basisfit.plot.figures.insides import coefficient_figures, kernel_figures
from basisfit.plot.figures.ranking import ranking_figure, size_figure
from basisfit.plot.figures.surfaces import surface_figures
from basisfit.plot.panels import FigureSpec, Subject

# Many targets share this many methods' panels, which keeps a page small and quick to draw.
_MOST_METHODS_DRAWN, _FEWEST_EACH = 30, 3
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


def _subject(result: Result, result_plots: ResultPlots, results: Results) -> Subject:
    names = [name for name in finished(result) if name in result_plots.plot_data]
    room = max(_MOST_METHODS_DRAWN // len(results.setup.targets), _FEWEST_EACH)
    wanted = result.verdict.take, result.verdict.best
    kept = sorted(names, key=lambda name: name not in wanted)[:room]
    plot_data = {name: result_plots.plot_data[name] for name in names if name in kept}
    return Subject(result, result_plots.shared, plot_data, results.setup.kind == "experiment")


def _chapter(own: list[Result], subject: Subject, prefix: str) -> Chapter:
    rankings, figures = [], [size_figure(own, subject.target)] if len(own) > 1 else []
    for result in own:
        name = f"{prefix}ranking" + f"-{result.budget}" * (len(own) > 1)
        rankings.append(replace(ranking_figure(result, subject.target), name=name))
    if subject.plot_data:
        figures += [spec for make in _OF_LARGEST_BUDGET for spec in make(subject)]
    left_out = [name for name in finished(subject.result) if name not in subject.plot_data]
    return Chapter(own, rankings, [replace(p, name=prefix + p.name) for p in figures], left_out)


def chapters(results: Results, plots: Sequence[ResultPlots]) -> list[Chapter]:
    made, targets = [], results.setup.targets
    pairs = sorted(zip(results.results, plots, strict=True), key=lambda pair: pair[0].budget)
    for number, target in enumerate(targets, 1):
        own = [pair for pair in pairs if pair[0].target == target]
        words = re.findall("[a-z0-9]+", target[:40].lower())
        prefix = "-".join([str(number), *words, ""]) if len(targets) > 1 else ""
        made.append(_chapter([result for result, _ in own], _subject(*own[-1], results), prefix))
    return made


def all_figures(results: Results, plots: Sequence[ResultPlots]) -> dict[str, Figure]:
    """The report's figures, by the names of their files."""
    with house_style():
        return {
            spec.name: figure_of(spec.panels, spec.shape)
            for chapter in chapters(results, plots)
            for spec in (*chapter.rankings, *chapter.figures)
        }
