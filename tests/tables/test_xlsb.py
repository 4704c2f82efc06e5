"""Binary workbooks. No library writes them, so these are put together record by record."""

import shutil
import struct
import subprocess
import zipfile

import pytest

from basisfit.tables.read import read_table

RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
CUSTOM_FORMATS = {164: "0.0%", 165: '0.0" %"'}
# Each column has the style of its own position, with one of these number formats.
FORMATS = [0, 9, 164, 165]
ROWS = [(1, 0.5, 0.125, 0.5), (2, 0.07, 0.25, 1.5), (3, 1.2, 0.375, 2.5)]
SHOWN = [(None, [1, 2, 3]), ("%", [50, 7, 120]), ("%", [12.5, 25, 37.5]), (None, [0.5, 1.5, 2.5])]


def record(kind, content=b""):
    head = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
    return bytes([*head, len(content)]) + content


def text(value):
    return struct.pack("<I", len(value)) + value.encode("utf-16-le")


def block(kind, records):
    opening = record(kind, struct.pack("<I", len(records)))
    return opening + b"".join(records) + record(kind + 1)


def styles():
    formats = [record(44, struct.pack("<H", k) + text(v)) for k, v in CUSTOM_FORMATS.items()]
    named = [record(47, struct.pack("<HH12x", 0xFFFF, 0))]
    of_cells = [record(47, struct.pack("<HH10xH", 0, each, 1)) for each in FORMATS]
    return (
        record(278) + block(615, formats) + block(626, named) + block(617, of_cells) + record(279)
    )


def sheet(rows):
    parts = [record(129), record(148, struct.pack("<4I", 0, len(rows) - 1, 0, 3)), record(145)]
    for row, values in enumerate(rows):
        parts.append(record(0, struct.pack("<I13x", row)))
        for column, value in enumerate(values):
            if isinstance(value, str):
                parts.append(record(6, struct.pack("<II", column, 0) + text(value)))
            else:
                parts.append(record(5, struct.pack("<IId", column, column, value)))
    return b"".join([*parts, record(146), record(130)])


def relations(**targets):
    lines = (
        f'<Relationship Id="{name}" Type="{RELATION}/{kind}" Target="{target}"/>'
        for name, (kind, target) in targets.items()
    )
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{"".join(lines)}</Relationships>'


@pytest.fixture
def workbook(tmp_path):
    listed = record(156, struct.pack("<II", 0, 1) + text("rId1") + text("runs"))
    parts = {
        "[Content_Types].xml": (
            '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
            '<Default Extension="bin" '
            'ContentType="application/vnd.ms-excel.sheet.binary.macroEnabled.main"/></Types>'
        ),
        "_rels/.rels": relations(rId1=("officeDocument", "xl/workbook.bin")),
        "xl/workbook.bin": record(131) + record(143) + listed + record(144) + record(132),
        "xl/_rels/workbook.bin.rels": relations(
            rId1=("worksheet", "worksheets/sheet1.bin"), rId2=("styles", "styles.bin")
        ),
        "xl/styles.bin": styles(),
        "xl/worksheets/sheet1.bin": sheet([("dose", "rh", "share", "y"), *ROWS]),
    }
    with zipfile.ZipFile(tmp_path / "t.xlsb", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return tmp_path / "t.xlsb"


def columns_of(path):
    return [(column.unit, column.values.tolist()) for column in read_table(path).columns]


def test_a_percentage_is_read_as_it_is_shown(workbook):
    assert columns_of(workbook) == SHOWN


@pytest.mark.slow
def test_libreoffice_sees_the_same_percentages(workbook, tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is absent")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", workbook.name]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert columns_of(tmp_path / "t.xlsx") == SHOWN
