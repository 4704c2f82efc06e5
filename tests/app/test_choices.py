"""The page's choices as options, and as a command and a call that are correctly quoted."""

import ast
import subprocess
from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from basisfit.app.choices import BY, Choices
from basisfit.app.questions import Fit, Source
from basisfit.app.spelling import call_of, command_of, for_page
from basisfit.cli.spelling import as_flag
from basisfit.messages import Note, Option

AWKWARD = st.text("ab '\"$`\\!*?~#&;|<>(){}\nµ=-", min_size=1, max_size=8)


@given(AWKWARD.filter(lambda name: name[0] != "-"), AWKWARD, AWKWARD)
def test_any_text_reaches_the_command_and_the_call_as_it_is(name, target, formula):
    options = {"formula": formula, "derive": [formula, "area(0, 5)"], "leave_out": [3, 8]}
    fit = Fit(Source(Path(), name), target, options)
    script = f"basisfit() {{ printf '%s\\0' \"$@\"; }}; {command_of(fit, as_flag)}"
    printed = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout
    assert printed.decode().split("\0")[:-1] == [
        *("fit", name, "--target", target, "--formula", formula),
        *("--derive", formula, "--derive", "area(0, 5)", "--leave-out", "3,8"),
    ]
    call = ast.parse(call_of(fit)).body[0].value
    assert [each.value for each in call.args] == [name, target]
    assert {each.arg: ast.literal_eval(each.value) for each in call.keywords} == options


def test_a_column_has_one_part():
    choices = Choices(target="y", inputs=("x", "lot"))
    assert choices.changed("target", "x").inputs == ("y", "lot")
    assert choices.changed("split", BY + "lot").inputs == ("x",)


def test_only_the_constants_that_a_new_formula_has_stay_fixed():
    choices = Choices(fixed={"a": "1", "k": "2"}, shared=("a", "c"))
    assert choices.with_formula("a*x + kk") == replace(
        choices, law="formula", formula="a*x + kk", fixed={"a": "1"}, shared=("a",)
    )


def test_rows_are_left_out_and_brought_back():
    choices = Choices().with_rows_toggled(["10", "9:B"]).with_rows_toggled(["2"])
    assert choices.leave_out == ("2", "9:B", "10")
    assert choices.with_rows_toggled(["10:A"]).leave_out == ("2", "9:B")


def test_a_message_names_a_control_or_else_a_flag():
    note = Note("any", Option("noise", "poisson"), " or ", Option("budget", 5))
    assert for_page(note, as_flag) == "“Scatter: poisson” or --budget 5 (on the command line)"
