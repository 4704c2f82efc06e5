"""`basisfit laws`: the named laws that `--method law` knows."""

from basisfit.cli import options
from basisfit.cli.console import print_json, say


def laws(as_json: options.AsJson = False) -> None:
    """List the named laws, each with its formula in x and the meaning of its constants."""
    from basisfit.api.laws import named_laws
    from basisfit.report.text import paragraph

    if as_json:
        print_json({"laws": named_laws()})
        return
    for law in named_laws():
        print(law["name"])
        print(paragraph(law["formula"], "  "))
        print(paragraph(law["meanings"], "    "))
    say("`fit --method law` tries them all, and other forms too; add --set name=NAME to pin one.")
