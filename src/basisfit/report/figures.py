"""Which figures a report has, and their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.figure import Figure

from basisfit.contest.results import Gallery, Result, Results
from basisfit.report.canvas import figure_of, house_style
from basisfit.report.panels import Plate, Subject
from basisfit.report.plates.curves import curve_plates
from basisfit.report.plates.effects import effect_plates
from basisfit.report.plates.errors import coverage_plates, prediction_plates
from basisfit.report.plates.insides import coefficient_plates, kernel_plates
from basisfit.report.plates.ranking import ranking_plate, size_plate
from basisfit.report.plates.surfaces import surface_plates
from basisfit.report.wording import finished

# Many targets share these portraits, which keeps a page small and quick to draw.
_MOST_PORTRAITS, _FEWEST_EACH = 30, 3
_OF_LARGEST_BUDGET = (
    curve_plates,
    surface_plates,
    effect_plates,
    prediction_plates,
    coverage_plates,
    coefficient_plates,
    kernel_plates,
)


@dataclass(frozen=True)
class Chapter:
    """One target: its results by rising budget, a ranking for each, and its other figures.

    `left_out` names the methods that finished, but have no panels of their own.
    """

    results: list[Result]
    rankings: list[Plate]
    plates: list[Plate]
    left_out: list[str]


def _subject(result: Result, gallery: Gallery, results: Results) -> Subject:
    names = [name for name in finished(result) if name in gallery.portraits]
    room = max(_MOST_PORTRAITS // len(results.setup.targets), _FEWEST_EACH)
    wanted = result.verdict.take, result.verdict.best
    kept = sorted(names, key=lambda name: name not in wanted)[:room]
    portraits = {name: gallery.portraits[name] for name in names if name in kept}
    return Subject(result, gallery.scene, portraits, results.setup.kind == "experiment")


def _chapter(own: list[Result], subject: Subject, prefix: str) -> Chapter:
    rankings, plates = [], [size_plate(own, subject.target)] if len(own) > 1 else []
    for result in own:
        name = f"{prefix}ranking" + f"-{result.budget}" * (len(own) > 1)
        rankings.append(replace(ranking_plate(result, subject.target), name=name))
    if subject.portraits:
        plates += [plate for make in _OF_LARGEST_BUDGET for plate in make(subject)]
    left_out = [name for name in finished(subject.result) if name not in subject.portraits]
    return Chapter(own, rankings, [replace(p, name=prefix + p.name) for p in plates], left_out)


def chapters(results: Results, galleries: Sequence[Gallery]) -> list[Chapter]:
    made, targets = [], results.setup.targets
    pairs = sorted(zip(results.results, galleries, strict=True), key=lambda pair: pair[0].budget)
    for number, target in enumerate(targets, 1):
        own = [pair for pair in pairs if pair[0].target == target]
        words = re.findall("[a-z0-9]+", target[:40].lower())
        prefix = "-".join([str(number), *words, ""]) if len(targets) > 1 else ""
        made.append(_chapter([result for result, _ in own], _subject(*own[-1], results), prefix))
    return made


def all_figures(results: Results, galleries: Sequence[Gallery]) -> dict[str, Figure]:
    """The report's figures, by the names of their files."""
    with house_style():
        return {
            plate.name: figure_of(plate.panels, plate.shape)
            for chapter in chapters(results, galleries)
            for plate in (*chapter.rankings, *chapter.plates)
        }
