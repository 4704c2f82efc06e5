"""`basisfit inspect` and the reading flags."""

import json
import subprocess
import sys

from support import run

from basisfit.tables.naming import split_names


def test_json_from_standard_input_with_flags():
    text = "a, m;g;d\n1,5;1;01/02/2024\n-99,9;2;03/04/2024\n2,5;1;\n"
    flags = ["--missing", "-99,9", "--categorical", "G", "--json"]
    report = json.loads(run("inspect", "-", *flags, input=text).stdout)
    assert report["rows"] == 3
    assert [(c["name"], c["kind"], c["valid"], c["mean"]) for c in report["columns"]] == [
        ("a, m", "number", 2, 2.0),
        ("g", "category", 3, None),
        ("d", "date", 2, None),
    ]
    assert "--date-order" in report["notes"][0]


def test_text_is_narrow_and_has_no_control_characters(saved):
    done = run("inspect", saved(f"\x1b[31m{'long ' * 30},g\n1,\x07{'x' * 99}\n2,b\n\x1b[0m,b\n"))
    lines = (done.stdout + done.stderr).split("\n")
    assert "3 rows, 2 columns" in lines
    assert all(line.isprintable() and len(line) <= 80 for line in lines)


def test_an_absent_file_is_bad_input(tmp_path):
    assert "There is no file" in run("inspect", tmp_path / "absent.csv", status=2).stderr


def test_the_command_imports_nothing_heavy():
    script = "import sys, basisfit.cli.inspect; print(*{'numpy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_a_known_name_keeps_its_comma():
    known = ["strength (MPa, dry)", "a"]
    assert split_names(["a, Strength (MPa, dry),b", "c"], known) == (
        "a",
        "Strength (MPa, dry)",
        "b",
        "c",
    )
    assert split_names(None) == ()
