"""`basisfit inspect`: how a file is read."""

from basisfit.api.options import Given
from basisfit.cli import options
from basisfit.cli.console import print_json, print_notes
from basisfit.cli.spec_flags import with_reading
from basisfit.cli.spelling import as_flag


@with_reading
def inspect(
    table: options.TablePath,
    as_json: options.AsJson = False,
    *,
    given: Given,
) -> None:
    """Show how a table is read, and any doubts about it."""
    from basisfit.api.reading import inspection
    from basisfit.report.inspection_text import inspection_text

    found = inspection(table, given, as_flag)
    if as_json:
        print_json(found)
    else:
        print(inspection_text(found))
        print_notes(found["notes"])
