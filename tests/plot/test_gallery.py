"""The gallery is what its script makes today."""

import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from support import ROOT

NUMBER = r"(?<![\w.])-?\d+\.?\d*(?:e-?\d+)?"


def words_and_numbers(page):
    """A page's words, and its numbers, whose last digits may differ between machines."""
    text = page.read_text("utf-8")
    return re.sub(NUMBER, "#", text).split(), list(map(float, re.findall(NUMBER, text)))


@pytest.mark.slow
def test_the_script_gives_the_tables_the_outputs_and_the_pictures(tmp_path):
    for folder in ("docs", "examples"):
        (tmp_path / folder).mkdir()
    shutil.copy(ROOT / "docs" / "gallery.md", tmp_path / "docs")
    subprocess.run(
        [sys.executable, ROOT / "examples" / "make_gallery.py"], cwd=tmp_path, check=True
    )

    def tables(root):
        return {path.name: path.read_text("utf-8") for path in root.glob("examples/gallery/*.csv")}

    assert tables(tmp_path) == tables(ROOT)
    words, numbers = words_and_numbers(tmp_path / "docs" / "gallery.md")
    shown_words, shown_numbers = words_and_numbers(ROOT / "docs" / "gallery.md")
    assert words == shown_words, "Run examples/make_gallery.py, and look at what changed."
    assert numbers == pytest.approx(shown_numbers, rel=0.02)

    shown = re.findall(r"\]\(gallery/(.*)\)", (ROOT / "docs" / "gallery.md").read_text("utf-8"))
    assert len(shown) >= 10
    for root in (ROOT, tmp_path):
        assert sorted(path.name for path in root.glob("docs/gallery/*")) == sorted(shown)
    for name in shown:
        new, old = (Image.open(root / "docs" / "gallery" / name) for root in (tmp_path, ROOT))
        with new, old:
            assert new.size == pytest.approx(old.size, rel=0.02), name
