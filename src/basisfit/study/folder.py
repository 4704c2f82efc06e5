"""A result folder: the results, what the report draws, the final models and the finished trials."""

from collections.abc import Sequence
from pathlib import Path

from basisfit.errors import InputError
from basisfit.files import write_bytes
from basisfit.plain import from_json, to_json
from basisfit.study.results import Gallery, Results

RESULTS, GALLERIES, REPORT, MODELS = "result.json", "drawings.json", "report.html", "models"


def write_results(folder: Path, results: Results, galleries: Sequence[Gallery]) -> None:
    write_bytes(folder / GALLERIES, to_json(galleries))
    write_bytes(folder / RESULTS, to_json(results))


def read_results(folder: Path) -> tuple[Results, tuple[Gallery, ...]]:
    try:
        results = from_json((folder / RESULTS).read_bytes(), Results)
        return results, from_json((folder / GALLERIES).read_bytes(), tuple[Gallery, ...])
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder} holds no results ({error}). Give a folder from --out."
        ) from None
