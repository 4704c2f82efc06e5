"""`basisfit.fit`, and the one path by which the command and the estimator fit too."""

import inspect
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basisfit.api import curve_table
from basisfit.api import like as refitting
from basisfit.api.curves import CurvesResult, fit_many
from basisfit.api.frames import is_one_column, is_series
from basisfit.api.model import record_of
from basisfit.api.new_rows import as_in_training, unit_doubts
from basisfit.api.options import FIT_OPTIONS, Given, reading_of
from basisfit.api.plots import check_plot_path, write_fit_plot
from basisfit.api.responses import Responses, file_stems, may_be_several, model_paths, rows_of_each
from basisfit.api.result import FitResult
from basisfit.api.sources import Rows, is_path, rows_of, split_columns
from basisfit.data.formulas import Formulas, named_columns
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError, Tell, errors_spelled, say_nothing
from basisfit.files import check_destination
from basisfit.messages import Note, Option, Spelling, as_keyword
from basisfit.model import file
from basisfit.model.model import ModelRecord
from basisfit.plain import respelled

if TYPE_CHECKING:
    from basisfit.fitting.curves.assembly import FittedCurves
    from basisfit.fitting.fit import Fitted
    from basisfit.methods.settings import Form

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Front:
    """How a front talks to its user.

    It has its own `spelling` of options. It is told any `news`, such as a wait for the compiler,
    and the `progress` of the fit.
    """

    spelling: Spelling = as_keyword
    news: Tell = say_nothing
    progress: Tell = say_nothing


def _check_output(output: Path, *sources: Any) -> None:
    check_destination(output, *filter(is_path, sources))
    file.check_model_path(output)


def _rows(source: Any, target: Any, spec: FitSpec, columns: Given, old: ModelRecord | None) -> Rows:
    reading = as_in_training(old, reading_of(spec), with_target=True) if old else None
    formulas = Formulas.alone_if(spec.formula)
    rows = rows_of(source, target, spec, formulas, columns=columns, reading=reading)
    if len(rows.datasets) > 1:
        raise InputError(
            "Several targets are given, but this takes one. Fit each in turn, and leave the "
            "others out with ",
            Option("ignore"),
            ".",
            code="several-targets",
        )
    return rows


def _fitted(
    front: Front, rows: Rows, form: "Form | None", *, jobs: int, table: PathLike | None, client: Any
) -> tuple["Fitted", "FittedCurves | None"]:
    """Return the model of the rows, and if they are many curves, each one's estimates too."""
    from basisfit.api.pooling import with_pooling_note
    from basisfit.fitting.curves.plan import is_many_curves
    from basisfit.fitting.fit import fit_model

    data = rows.datasets[0]
    if is_many_curves(data, table=table, client=client):
        many = fit_many(rows, form, jobs=jobs, client=client, progress=front.progress)
        return many.fitted, many
    fitted = fit_model(data, form, jobs=jobs, progress=front.progress, news=front.news)
    return with_pooling_note(fitted, rows), None


def _fit_rows(
    front: Front,
    rows: Rows,
    *,
    old: ModelRecord | None = None,
    form: "Form | None" = None,
    output: PathLike | None = None,
    table: PathLike | None = None,
    n_jobs: int | None,
    client: Any,
) -> FitResult:
    """Fit rows that have been read, and write the files, whose paths have been checked.

    The result says what changed from an `old` model, whose `form` the fit may keep.
    """
    # These take a second to import, which a mistyped option should not have to wait for.
    from basisfit.fitting.threads import job_count
    from basisfit.methods.shared.method import SMALL_TABLE
    from basisfit.parametric.derived.checking import check_quantities

    check_quantities(rows.datasets[0])
    # Further jobs gain nothing on a small table, and counting the cores takes a slow import.
    is_small = len(rows.datasets[0]) <= SMALL_TABLE
    jobs = 1 if n_jobs is None and is_small else job_count(n_jobs)
    fitted, many = _fitted(front, rows, form, jobs=jobs, table=table, client=client)

    notes: list[Note] = []
    changed = None
    if old:
        from basisfit.use.changes import changes

        changed = changes(old, fitted.model, rows.table, rows.roles.targets[0])
        notes += unit_doubts(old, rows.table)
        if old.spec is None:
            notes.append(refitting.NO_SPEC)
    if output is not None:
        file.save(fitted.model, output)
    fitted = fitted._replace(model=respelled(fitted.model, front.spelling))
    if table is not None:
        curve_table.write(fitted.model, Path(table))
    spelled = respelled(tuple(notes), front.spelling)
    if many:
        return CurvesResult(many._replace(fitted=fitted), rows, changed, spelled, front.spelling)
    return FitResult(fitted, rows, changed, spelled)


def fit_for(
    front: Front,
    source: Any,
    target: Any,
    options: Given,
    *,
    like: Any = None,
    output: PathLike | None = None,
    table: PathLike | None = None,
    n_jobs: int | None = None,
    client: Any = None,
) -> FitResult:
    """Read a source and fit one target, for any front. A wrong path is refused before either."""
    with errors_spelled(front.spelling):
        given, columns = split_columns(options)
        if output is not None:
            _check_output(Path(output), source, like)
        if table is not None:
            curve_table.check_path(Path(table), *filter(is_path, [source, like]), beside=output)
        old = None if like is None else record_of(like)
        if old is None:
            spec = FitSpec(**given)
        else:
            spec = refitting.spec_like(old, given, is_path(source))
            target = old.target if target is None else target
        rows = _rows(source, target, spec, columns, old)

        form = None
        if old and not refitting.names_another_method(given):
            from basisfit.methods.settings import form_of

            form = form_of(old, spec, has_new_settings=bool(given.get("settings")))
        return _fit_rows(
            front,
            rows,
            old=old,
            form=form,
            output=output,
            table=table,
            n_jobs=n_jobs,
            client=client,
        )


def fit_targets_for(
    front: Front,
    source: Any,
    target: Any,
    options: Given,
    *,
    like: Any = None,
    output: PathLike | None = None,
    table: PathLike | None = None,
    n_jobs: int | None = None,
    client: Any = None,
) -> FitResult | Responses:
    """Fit one target as `fit_for` does, or each of several. For those, `output` is a folder."""
    if like is not None or table is not None or not may_be_several(target):
        return fit_for(
            front,
            source,
            target,
            options,
            like=like,
            output=output,
            table=table,
            n_jobs=n_jobs,
            client=client,
        )
    with errors_spelled(front.spelling):
        given, columns = split_columns(options)
        spec = FitSpec(**given)
        # Only the table can say whether a comma parts two names or belongs to one.
        rows = rows_of(source, target, spec, Formulas.alone_if(spec.formula), columns=columns)
        if len(rows.datasets) == 1:
            if output is not None:
                _check_output(Path(output), source)
            return _fit_rows(front, rows, output=output, n_jobs=n_jobs, client=client)
        if output is not None:
            targets = [data.target for data in rows.datasets]
            model_paths(Path(output), targets, *filter(is_path, [source]))
        each = rows_of_each(rows)
        results = Responses([_fit_rows(front, own, n_jobs=n_jobs, client=client) for own in each])
        if output is not None:
            results.save(output)
        return results


def write_figures(result: FitResult | Responses, path: Path) -> list[Path]:
    """Draw a fit, or each of several targets in a file that bears its name. Return the files."""
    if isinstance(result, Responses):
        paths = [path.with_stem(f"{path.stem}-{stem}") for stem in file_stems(list(result))]
        figures = dict(zip(paths, result.values(), strict=True))
    else:
        figures = {path: result}
    for own_path, own in figures.items():
        write_fit_plot(own, own_path)
    return list(figures)


def _with_name(x: Any, formula: Any) -> dict[str, Any]:
    """Call a lone input x, unless it has a name of its own that no formula passes over."""
    name = str(x.name).strip() if is_series(x) and x.name is not None else ""
    if isinstance(formula, str) and not named_columns(formula, [name]):
        name = ""
    return {name or "x": x}


def fit(
    data: Any,
    target: Any = None,
    *,
    like: Any = None,
    output: PathLike | None = None,
    table: PathLike | None = None,
    plot: PathLike | None = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> FitResult | Responses:
    """Fit a formula to measurements, or find the law or the small model that suits them.

    This is the command `basisfit fit`, and each of its flags is a keyword here.

    Parameters
    ----------
    data : path, frame, dict or array
        A table: a file, a pandas or Polars frame, or a dict of columns. Or only the inputs: a 1-D
        array is called x, and the columns of a 2-D one x1, x2 and so on.
    target : str or array
        The name of the column to predict, or its values. So too for `weights`, `sigma`, `trials`,
        `group`, `order_by` and each entry of the dict `input_sigma`.
    like : Model or path
        Fit as this model was fitted. The result then has `changes`.
    output : path
        Also save the model here. For several targets it is a folder.
    table : path
        For many curves, also write a row for each to this .csv or .xlsx file.
    plot : path
        Also draw the fit in this .svg, .pdf or .png file.
    n_jobs : int
        Cores to use. Default: all.
    scheduler : Dask client or str
        A cluster, or the address of its scheduler, over which to spread many curves.
    **options
        Any other flag of the command, with `_` for `-`, such as `formula`, `noise` or `by`. The
        flag `--set` is `settings`, and `--seed` is `random_state`.

    Returns
    -------
    FitResult
        The model, its constants and statistics, and the rows that it was fitted to.
    Responses
        For several targets, such as `["yield", "impurity"]`: the `FitResult` of each by its name.

    Raises
    ------
    InputError
        If the data or an option is wrong. The message names the cause and the cure.

    Examples
    --------
    >>> import basisfit
    >>> x = [0, 1, 2, 3, 4, 6, 8, 10]
    >>> y = [5.02, 3.55, 2.60, 1.81, 1.35, 0.66, 0.37, 0.16]
    >>> result = basisfit.fit(x, y, formula="a*exp(-x/tau)")
    >>> tau = result.constants["tau"]
    >>> print(f"{tau.value:.2f} +- {tau.std_error:.2f}")
    3.00 +- 0.03
    """
    if target is None and like is None and not options.get("curves"):
        raise InputError(
            "There is nothing to predict. Give the name of a column or its values as ",
            Option("target"),
            ".",
            code="no-target",
        )
    if not is_path(data) and is_one_column(data):
        data = _with_name(data, options.get("formula"))
    if plot is not None:
        beside = None if output is None else Path(output)
        check_plot_path(Path(plot), *filter(is_path, [data]), beside=beside)
    result = fit_targets_for(
        Front(),
        data,
        target,
        options,
        like=like,
        output=output,
        table=table,
        n_jobs=n_jobs,
        client=scheduler,
    )
    if plot is not None:
        write_figures(result, Path(plot))
    return result


def _show_options(function: Any) -> None:
    """Put the fields of `FitSpec` into a function's signature and help, for notebooks to offer."""
    signature, defaults = inspect.signature(function), FitSpec()
    *own, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=getattr(defaults, name))
        for name in FIT_OPTIONS
    ]
    function.__signature__ = signature.replace(parameters=[*own, *keywords])
    entries = [f"{option.name}\n    {option.description}" for option in FIT_OPTIONS.values()]
    # They take the place of the one entry for them all, which the manual shows.
    before, _, rest = (inspect.getdoc(function) or "").partition("**options")
    _, _, after = rest.partition("\n\n")
    function.__doc__ = before + "\n".join(entries) + "\n\n" + after


_show_options(fit)
