"""The manual's examples run and print what it shows. Building the site checks its links."""

import re
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest
import typer
from PIL import Image
from support import ROOT

from basisfit.cli.main import app

DOCS = ROOT / "docs"
PAGES_WITH_EXAMPLES = [
    page.relative_to(DOCS).as_posix()
    for page in sorted(DOCS.rglob("*.md"))
    if re.search(r"(?m)^```(sh|python)$", page.read_text("utf-8"))
]
NUMBER = r"(?<![\w.])-?\d+\.?\d*(?:e-?\d+)?"
# Rounding differs between processors, and moves a tuned model's figures by up to this share.
TOLERANCE = 0.02
ADVICE = "Run examples/run_manual.py, and mend the text around what changed."


def run_script(script, *arguments):
    done = subprocess.run(
        [sys.executable, script, *arguments], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr


def agree(shown, printed):
    """Tell whether two numbers differ by no more than the tolerance, or in a last decimal."""
    last_place = Decimal(shown).as_tuple().exponent
    rounding = 1.5 * 10.0**last_place if last_place < 0 else 0
    return float(printed) == pytest.approx(float(shown), rel=TOLERANCE, abs=rounding)


def assert_alike(shown, printed):
    assert re.sub(NUMBER, "#", printed).split() == re.sub(NUMBER, "#", shown).split(), ADVICE
    pairs = zip(re.findall(NUMBER, shown), re.findall(NUMBER, printed), strict=True)
    assert [pair for pair in pairs if not agree(*pair)] == [], ADVICE


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGES_WITH_EXAMPLES)
def test_a_page_shows_what_its_examples_give(name, tmp_path):
    copy = tmp_path / name
    copy.parent.mkdir(exist_ok=True)
    shutil.copy(DOCS / name, copy)
    run_script(ROOT / "examples" / "run_manual.py", copy)

    assert_alike((DOCS / name).read_text("utf-8"), copy.read_text("utf-8"))
    for picture in tmp_path.rglob("*.png"):
        with Image.open(picture) as new, Image.open(DOCS / picture.relative_to(tmp_path)) as old:
            assert new.size == pytest.approx(old.size, rel=TOLERANCE), ADVICE


def test_a_page_that_shows_another_result_is_noticed():
    assert_alike("Km is 0.7473 in 28 rows", "Km  is 0.7475 in 28 rows")
    for other in ("Km is 0.79 in 28 rows", "Km is 0.7473 in 27 rows", "Ki is 0.7473 in 28 rows"):
        with pytest.raises(AssertionError):
            assert_alike("Km is 0.7473 in 28 rows", other)


def test_the_example_tables_are_what_their_scripts_write(tmp_path):
    for script in (ROOT / "examples").glob("make_*.py"):
        run_script(shutil.copy(script, tmp_path))

    def tables(folder):
        paths = folder.rglob("*.csv")
        return {path.relative_to(folder): path.read_text("utf-8") for path in paths}

    assert tables(tmp_path) == tables(ROOT / "examples")


def test_the_navigation_lists_every_page():
    listed = re.findall(r"\S+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))
    pages = [page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")]
    assert sorted(listed) == sorted(pages)


def test_the_reference_names_every_flag():
    reference = (DOCS / "reference" / "commands.md").read_text("utf-8")
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert {flag for flag in flags if flag.startswith("-") and flag not in reference} == set()


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_the_links_of_a_page_outside_the_site_lead_somewhere(name):
    links = re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", (ROOT / name).read_text("utf-8"))
    assert links
    for target, anchor in links:
        path = ROOT / (target or name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
