"""The processor time from a click on a point to the new numbers and figure of the workbench.

Run with: python benchmarks/workbench.py
It asks what the page asks of a worker, and so leaves out the browser's own share.
"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from basisfit.app.answers import Refusal
from basisfit.app.bench.answering import answer, warm_up
from basisfit.app.examples import EXAMPLES
from basisfit.app.questions import Draw, Fit, Source
from basisfit.errors import say_nothing

MODELS = {
    "a typed formula": {"formula": "Vmax*substrate/(Km + substrate)"},
    "a law of the catalogue": {"method": "law", "settings": {"name": "michaelis-menten"}},
    "a search for the law": {},
}
LINES = range(3, 10)


def seconds(question):
    start = time.process_time()
    outcome = answer(question, say_nothing)
    assert not isinstance(outcome, Refusal), outcome
    return time.process_time() - start


def main():
    warm_up()
    with TemporaryDirectory() as folder:
        source = Source(Path(folder), "enzyme.csv")
        (source.folder / source.name).write_text(EXAMPLES[source.name].text())
        for name, options in MODELS.items():
            fits = [Fit(source, "rate", options | {"leave_out": [line]}) for line in LINES]
            numbers, figure = zip(
                *((seconds(fit), seconds(Draw(fit))) for fit in fits), strict=True
            )
            print(f"{name}: numbers {median(numbers):.2f} s, figure {median(figure):.2f} s more")


if __name__ == "__main__":
    main()
