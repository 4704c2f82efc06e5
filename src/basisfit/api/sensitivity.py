"""`sensitivity`: which inputs make a target vary, and how often it misses a specification."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basisfit.api.inputs import seed_of
from basisfit.api.model import Model, record_of
from basisfit.api.optimization import checked_mapping, input_options
from basisfit.api.plots import check_plot_path, figure_of, write_plot
from basisfit.api.records import Answer
from basisfit.fitting.threads import one_thread
from basisfit.model.model import ModelRecord
from basisfit.report.sensitivity_text import headline, sensitivity_text
from basisfit.use.sensitivity.analysis import Analysis, analyse
from basisfit.use.sensitivity.capability import Specification
from basisfit.use.sensitivity.distributions import Inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from basisfit.plot.fits.sheet import Sheet


class SensitivityResult(Answer):
    """Sobol indices and simulated results.

    It prints what the `sensitivity` command says, and the keys of that command's JSON are
    attributes.

    Attributes
    ----------
    results : array
        The simulated values of the target.
    notes : list of Note
        What limits the answer.

    Examples
    --------
    >>> import basisfit
    >>> line = basisfit.fit([0, 1, 2, 3, 4], [0.1, 1.9, 4.0, 6.1, 7.9], method="linear")
    >>> found = basisfit.sensitivity(line)
    >>> round(found.mean), len(found.plot().axes)
    (4, 2)
    """

    def __init__(self, model: ModelRecord, analysis: Analysis) -> None:
        super().__init__(analysis.answer, sensitivity_text(analysis.answer))
        self._model = model
        self._analysis = analysis
        self.results = analysis.results
        self.notes = list(analysis.answer.notes)

    def _sheet(self) -> Sheet:
        from basisfit.plot.fits.sensitivity import sensitivity_sheet

        return sensitivity_sheet(self._model, self._analysis, headline(self._analysis.answer))

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the Sobol indices and a histogram of the simulated results.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Draw only the indices, into these axes.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and its `savefig` writes it.
        """
        return figure_of(self._sheet(), ax)


def sensitivity(
    model: Model | str | os.PathLike[str],
    *,
    within: Mapping[str, Any] | None = None,
    normal: Mapping[str, Any] | None = None,
    fix: Mapping[str, Any] | None = None,
    spec: tuple[float | None, float | None] | str | None = None,
    with_noise: bool | None = None,
    whole: Mapping[str, bool] | None = None,
    continuous: Iterable[str] | str = (),
    plot: str | os.PathLike[str] | None = None,
    random_state: Any = 0,
) -> SensitivityResult:
    """Find which inputs make a model's target vary, and how often it is out of specification.

    Inputs are independent. One that is not named is uniform over the range of the rows.

    Parameters
    ----------
    model : Model or path
        A fit, or its file.
    within : dict from name to (low, high)
        Inputs that are uniform over a range.
    normal : dict from name to (mean, sd)
        Inputs that are normal. An sd may be a share of the mean, like "2%".
    fix : dict
        Inputs to hold at a value.
    spec : (low, high), optional
        The limits of a good result. One may be None.
    with_noise : bool, optional
        Whether each result also gets the model's own noise. By default it does with `normal` or
        `spec`. The indices never include it.
    whole : dict from name to bool
        Which inputs are counts, where the rows mislead.
    continuous : str or list of str
        Inputs that are no counts, though their rows are whole.
    plot : path, optional
        Also write the figure here, as .svg, .pdf or .png.
    random_state : int
        The seed of the draws.

    Returns
    -------
    SensitivityResult
        With `plot()`, and with `inputs`, `mean`, `sd`, `out_of_spec`, `cpk` and the other keys of
        `basisfit sensitivity --json`.

    Examples
    --------
    >>> import basisfit
    >>> runs = {"a": [0, 0, 9, 9, 5], "b": [0, 9, 0, 9, 5], "y": [0, 9, 27, 36, 20]}
    >>> plane = basisfit.fit(runs, "y", method="linear")
    >>> found = basisfit.sensitivity(plane, normal={"a": (5, 1), "b": (5, 1)}, spec=(None, 26))
    >>> [round(each.total, 2) for each in found.inputs], round(found.cpk, 2)
    ([0.9, 0.1], 0.63)
    """
    if plot is not None:
        check_plot_path(Path(plot))
    record = record_of(model)
    tolerances = checked_mapping(normal, "normal", '{"temp": (150, 2)}')
    inputs = Inputs.of(record, input_options(fix, within, whole, continuous=continuous), tolerances)
    specification = None if spec is None else Specification.of(spec)
    if with_noise is None:
        with_noise = bool(tolerances) or specification is not None
    with one_thread():
        analysis = analyse(inputs, specification, bool(with_noise), seed_of(random_state))
    found = SensitivityResult(record, analysis)
    if plot is not None:
        write_plot(found._sheet(), Path(plot))
    return found
