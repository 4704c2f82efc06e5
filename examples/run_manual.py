"""Run the examples of the manual, and write their output and their pictures into it.

    python examples/run_manual.py [PAGE...]

Each page runs from top to bottom, in an empty folder with a copy of `examples`. The language of a
block says what is done with it:

- `sh` and `python` blocks are run. A command that should fail ends in `# exits with 3`, and a line
  of Python such as `print(2 + 2)  # 4` must print what its comment says.
- A `csv` block is saved, if the sentence before it ends in the name of a file.
- A `text` block quotes the output of the last block that was run. It keeps the paragraphs that
  begin as its own do, and cuts one short where the quotation ends in a line of three dots. An empty
  block takes the whole output.
- Any other block is only shown. Use `shell` and `py` for code that cannot be run here.

A picture on the page is drawn again if the page's examples write a PNG file of that name.
"""

import contextlib
import difflib
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from PIL import Image

from basisfit.cli.main import main as run_basisfit

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
# A picture keeps this share of its pixels each way, and so many colours, which makes it small.
SHRINKING = 0.27
COLOURS = 255
CUT = "..."
BLOCK = re.compile(
    r"(?:`(?P<file>[\w.]+)`:\n\n)?^```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.DOTALL | re.MULTILINE,
)


class ExampleError(Exception):
    """An example does not do what its page says."""


@contextlib.contextmanager
def captured(paragraphs):
    """Add what is printed to `paragraphs`. Each message on standard error is one of them."""
    results, messages = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n") for _ in range(2))
    with contextlib.redirect_stdout(results), contextlib.redirect_stderr(messages):
        yield
    for stream, boundary in ((results, r"\n\n+"), (messages, r"\n(?=Note:|Error:|Saved|\n)")):
        stream.seek(0)
        parts = re.split(boundary, stream.read())
        paragraphs.extend(part.strip("\n") for part in parts if part.strip())


def status_of(command):
    """Run one command. basisfit's own run in this process, which saves seconds of imports each."""
    words = shlex.split(command, comments=True)
    if words[0] != "basisfit":
        command = re.sub(r"^python\b", shlex.quote(sys.executable), command)
        done = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8")
        print(done.stdout, done.stderr, sep="", end="")
        return done.returncode
    try:
        with mock.patch.object(sys, "argv", words):
            run_basisfit()
    except SystemExit as ending:
        return ending.code
    return 0


def run_shell(code):
    """Return the paragraphs that some commands print."""
    printed = []
    for command in code.replace("\\\n", "").splitlines():
        with captured(printed):
            status = status_of(command)
        expected = re.search(r"# exits with (\d)$", command)
        if status != (int(expected[1]) if expected else 0):
            raise ExampleError(f"{command}\nexits with {status}:\n\n" + "\n\n".join(printed))
    return printed


def run_python(code, variables):
    """Return the paragraphs that some Python prints."""
    printed = []
    with captured(printed):
        exec(code, variables)
    output = "\n\n".join(printed)
    for promised in re.findall(r"print\(.*\)  # (.*)", code):
        if promised not in output:
            raise ExampleError(f"{code}\ndoes not print {promised!r}:\n\n{output}")
    return printed


def likeness(quoted, paragraph):
    """Return how closely a paragraph begins with some quoted words, from 0 to 1."""
    words = quoted.split()
    return difflib.SequenceMatcher(None, words, paragraph.split()[: len(words)]).ratio()


def quotation(shown, printed):
    """Return today's version of the paragraphs that a `text` block shows."""
    if not shown.strip():
        return "\n\n".join(printed)
    quoted = []
    for old in shown.strip("\n").split("\n\n"):
        alike = [new for new in printed if new.split()[0] == old.split()[0]]
        if not alike:
            raise ExampleError(f"Nothing begins like:\n\n{old}\n\nin:\n\n" + "\n\n".join(printed))
        new = max(alike, key=lambda new: likeness(old, new))
        if old.endswith(f"\n{CUT}"):
            new = "\n".join([*new.splitlines()[: old.count("\n")], CUT])
        quoted.append(new)
    return "\n\n".join(quoted)


def run_page(page, folder):
    """Run a page's examples in `folder`, and return its text with the output of today."""
    shutil.copytree(ROOT / "examples", Path(folder) / "examples")
    variables = {"__name__": "__main__"}
    printed = []

    def run_block(block):
        language, code = block["language"], block["code"]
        if language == "sh":
            printed[:] = run_shell(code)
        elif language == "python":
            printed[:] = run_python(code, variables)
        elif language == "csv" and block["file"]:
            Path(block["file"]).write_text(code, "utf-8")
        elif language == "text":
            opening = block.string[block.start() : block.start("code")]
            return f"{opening}{quotation(code, printed)}\n```"
        return block[0]

    text = page.read_text("utf-8")
    with contextlib.chdir(folder):
        return BLOCK.sub(run_block, text)


def pictures_of(page, folder):
    """Return the path of each picture of a page that its examples drew, and of that drawing."""
    shown = re.findall(r"!\[[^]]*\]\((.*?\.png)\)", page.read_text("utf-8"))
    pairs = [(page.parent / path, Path(folder) / Path(path).name) for path in shown]
    return [(kept, drawn) for kept, drawn in pairs if drawn.exists()]


def shrunk(picture):
    """Return a picture at the size of a page."""
    with Image.open(picture) as image:
        size = [round(SHRINKING * length) for length in image.size]
        small = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    return small.quantize(COLOURS, Image.Quantize.MEDIANCUT)


def refresh(page):
    """Write a page again, and its pictures."""
    with tempfile.TemporaryDirectory() as folder:
        page.write_text(run_page(page, folder), "utf-8")
        for kept, drawn in pictures_of(page, folder):
            kept.parent.mkdir(parents=True, exist_ok=True)
            shrunk(drawn).save(kept, optimize=True)


def main():
    failures = []
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        try:
            refresh(page)
        except ExampleError as error:
            failures.append(f"{page}: {error}")
    sys.exit("\n\n".join(failures) or 0)


if __name__ == "__main__":
    main()
