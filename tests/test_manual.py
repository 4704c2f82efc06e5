"""The manual's examples run as written, and its reference names every flag."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from support import ROOT

from basisfit.cli.main import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUNNABLE = [
    "tutorial",
    "python",
    "outside",
    "formulas",
    "noise",
    "derived",
    "curves",
    "laws",
    "constraints",
    "statistics",
    "choosing",
    "intervals",
    "figures",
    "planning",
    "screening",
    "sensitivity",
    "adding-a-method",
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def output_of(command, folder):
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNNABLE)
def test_examples_run(name, tmp_path):
    page = next((ROOT / "docs").rglob(f"{name}.md"))
    shell, python = ("".join(blocks(page, language)) for language in ("sh", "python"))
    printed = output_of(["sh", "-ec", shell], tmp_path) + output_of(
        [sys.executable, "-c", python], tmp_path
    )
    assert printed
    for promised in re.findall(r"print\(.*\)  # (.*)", python):
        assert promised in printed


@pytest.mark.parametrize(
    "table", ["road_load", "enzyme", "reactor", "sensor", "heat_sink", "plate", "coating"]
)
def test_an_example_table_is_what_its_script_writes(table, tmp_path):
    output_of([sys.executable, f"examples/make_{table}.py"], tmp_path)
    name = f"examples/{table}.csv"
    assert (tmp_path / name).read_text() == (ROOT / name).read_text()


def test_the_reference_names_every_flag():
    pages = ("reference/commands.md", "guides/reading.md")
    manual = "".join((ROOT / "docs" / name).read_text() for name in pages)
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert {flag for flag in flags if flag.startswith("-") and flag not in manual} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
