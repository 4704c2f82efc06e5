"""`basisfit report`: draw a result folder's page again."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that --out wrote.")],
) -> None:
    """Draw report.html and its figures again from saved results."""
    from basisfit.report.page import write_report
    from basisfit.run.folder import REPORT, read_results

    write_report(folder, *read_results(folder))
    print(folder / REPORT)
