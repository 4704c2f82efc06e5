"""`basisfit fit`: one model from all the rows of a table."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes, say
from basisfit.cli.reading import with_reading, with_roles
from basisfit.errors import InputError
from basisfit.files import check_destination
from basisfit.tables.options import ReadOptions


def _value(text: str) -> Any:
    """JSON, a comma list of JSON values, or else the text itself."""
    for reading in (text, f"[{text}]"):
        try:
            return json.loads(reading)
        except ValueError:
            continue
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        return text
    return numbers if len(numbers) > 1 else numbers[0]


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE pins a setting, and KEY.INPUT=VALUE pins it for one input."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        path, equals, text = assignment.rpartition("=")
        key, dot, name = path.strip().partition(".")
        if not (equals and key):
            raise InputError(f"--set {assignment} has no value. Write it like --set degree=3.")
        if not dot:
            settings[key] = _value(text)
        elif isinstance(each := settings.setdefault(key, {}), dict):
            each[name] = _value(text)
        else:
            raise InputError(f"{key} is set both for all inputs and for {name!r}. Keep one form.")
    return settings


@with_reading
@with_roles
def fit(
    table: options.TablePath,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="File to write.")],
    target: Annotated[list[str] | None, options.flag("--target", "COL", "What to predict.")] = None,
    like: Annotated[
        Path | None,
        options.flag("--like", "MODEL", "Fit as this was fitted, and show what changed."),
    ] = None,
    method: Annotated[
        str | None, options.flag("--method", "NAME", "A contender or gp. Default: auto.")
    ] = None,
    formula: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help='Your own formula, such as "Vmax*conc/(Km + conc)".'),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="N", help="Parameters allowed. Default: by rows, up to 400."),
    ] = None,
    pins: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Pin a setting of the method. Repeatable."),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="E", help="Find the smallest model whose worst error is at most E."),
    ] = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    *,
    roles: dict[str, Any],
    reading: ReadOptions,
) -> None:
    """Fit one model to all the rows of a table, and save it."""
    from basisfit.api.datasets import read_datasets
    from basisfit.data.formulas import Formulas
    from basisfit.model.file import check_model_path, load, save

    if not (target or like):
        raise InputError("Name the column to predict with --target, or a model with --like.")
    check_destination(output, table, *filter(None, [like]))
    check_model_path(output)
    asked: dict[str, Any] = {"method": method, "formula": formula, "budget": budget}
    asked["settings"], roles["tolerance"] = parse_settings(pins or ()), tolerance
    if old := like and load(like):
        from basisfit.api import refitting as recipe

        reading, roles = recipe.reading_like(old, reading), recipe.roles_like(old, roles)
        asked, target = recipe.method_like(old, asked), target or [old.target]
        print_notes([recipe.NO_RECIPE] * (old.recipe is None))
    asked["method"], formulas = asked["method"] or "auto", Formulas.alone_if(asked["formula"])
    datasets, source = read_datasets(table, reading, target or (), formulas=formulas, **roles)
    if len(datasets) > 1:
        raise InputError(
            "A model has one target. Run `fit` once for each, and --ignore the others."
        )

    from basisfit.api.model import Explanation
    from basisfit.api.new_rows import unit_doubts
    from basisfit.cli.progress import status
    from basisfit.fitting.fit import fit_model, load_kernels
    from basisfit.fitting.threads import job_count
    from basisfit.plain import to_builtins
    from basisfit.report.answer_text import changes_text
    from basisfit.report.explanation_text import fit_text
    from basisfit.use.changes import changes

    load_kernels([asked["method"]] if asked["formula"] is None else [], say)
    with status() as progress:
        model, _ = fit_model(
            datasets[0], **asked, seed=seed, jobs=job_count(jobs), progress=progress
        )
    changed = changes(old, model, source) if old else None
    save(model, output)
    print_notes([*(unit_doubts(old, source) if old else ()), *model.provenance.notes])
    if as_json:
        print_json(
            Explanation(model).to_dict() | ({"changes": to_builtins(changed)} if old else {})
        )
    else:
        print(fit_text(model), *[changes_text(changed)] if changed else [], sep="\n\n")
    say(f"Saved the model in {output}.")
