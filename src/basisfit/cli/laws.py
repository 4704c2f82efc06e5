"""`basisfit laws`: the named laws that `--method law` knows."""

from basisfit.cli import options
from basisfit.cli.console import print_json, say


def laws(as_json: options.AsJson = False) -> None:
    """List the named laws, each with its formula in x and the meaning of its constants."""
    from basisfit.methods.law.named import LAWS
    from basisfit.report.text import paragraph

    if as_json:
        keys = ("name", "formula", "meanings")
        print_json({"laws": [{key: getattr(law, key) for key in keys} for law in LAWS.values()]})
        return
    for law in LAWS.values():
        print(law.name, paragraph(law.formula, "  "), paragraph(law.meanings, "    "), sep="\n")
    say("`fit --method law` tries them all, and other forms too; add --set name=NAME to pin one.")
