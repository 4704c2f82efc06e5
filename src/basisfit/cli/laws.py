"""`basisfit laws`: the named laws that `--method law` knows."""

from basisfit.cli import options
from basisfit.cli.console import print_json, say


def laws(as_json: options.AsJson = False) -> None:
    """List the named laws, with their formulas and constants."""
    from basisfit.api.laws import named_laws
    from basisfit.report.text import paragraph

    if as_json:
        print_json({"laws": named_laws()})
        return
    for law in named_laws():
        known_as = f" ({'; '.join(law['fields'])})" if law["fields"] else ""
        print(paragraph(f"{law['name']}: {law['shape']}{known_as}"))
        print(paragraph(law["formula"], "  "))
        print(paragraph(law["meanings"], "    "))
    say("`fit --method law` tries them all, and other forms too; add --set name=NAME to fit one.")
