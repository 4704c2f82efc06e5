"""Finding the table in a text file."""

import gzip
import io
import zipfile

import pytest

from basisfit.errors import InputError

PLAIN = "time,load,y\n1,2.5,30\n2,-3.25,40\n3,4,55\n4,5.5,61\n"
ROWS = PLAIN.split("\n", 1)[1]
EXPECTED = {"time": [1, 2, 3, 4], "load": [2.5, -3.25, 4, 5.5], "y": [30, 40, 55, 61]}
SPACED = ROWS.replace(",", "   ")


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("table.csv", text)
    return content.getvalue()


SAME_TABLE = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "doubled line ends": PLAIN.replace("\n", "\r\r\n"),
    "no final newline": PLAIN[:-1],
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(",", "  "),
    "space after comma": PLAIN.replace(",", ", "),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": PLAIN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'time,load,y\n1,"2,5",30\n2,"-3,25",40\n3,4,55\n4,"5,5",61\n',
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "trailing separator in rows only": "time,load,y\n" + ROWS.replace("\n", ",\n"),
    "trailing separator in header only": "time,load,y,\n" + ROWS,
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-be"),
    "gzip": gzip.compress(PLAIN.encode()),
    "zip": zipped(PLAIN),
    "title": "Results of the run, May\n\n" + PLAIN,
    "padded title": "Results,,\n,,\n" + PLAIN,
    "key and value preamble": "Operator,Ann\nRate,100\nGain,2\nOffset,3\n[Data]\n" + PLAIN,
    "long preamble": "".join(f"Setting {i} = {i}\n" for i in range(300)) + PLAIN,
    "long numeric preamble": "".join(f"key{i},{i}\n" for i in range(60)) + PLAIN,
    "preamble of equal width": "Sample,steel,A\nMass,12.5,mg\n\n" + PLAIN,
    "comments": '# a 5" pipe,"\n# b\n' + PLAIN.replace("3,4,", "# pause\n3,4,"),
    "commented header": "# made by a script\n# time load y\n" + SPACED,
    "commented header and units": "# time load y\n# s kN mm\n" + SPACED,
    "captioned header": "Data: time load y\n" + SPACED,
    "percent comments": "% model 3\n% time load y\n" + SPACED,
    "units": "time,load,y\ns,kN,[mm]\n" + ROWS,
    "odd units": "time,load,y\nticks,stones,furlongs\n" + ROWS,
    "dashes for units": "time,load,y\n,-,-\n" + ROWS,
    "group names": "Inputs,,Output\n" + PLAIN,
    "repeated group names": "Inputs,Inputs,Output\n" + PLAIN,
    "rule": "time load y\n---- ---- ---\n" + SPACED,
    "markdown": "|time|load|y|\n|---|---|---|\n"
    + "".join(f"| {row.replace(',', ' | ')} |\n" for row in ROWS.split()),
    "fence": f"```csv\n{PLAIN}```\n",
    "empty rows": PLAIN.replace("3,4,", "\n  \n,,\n3,4,") + ",,\n\n",
    "empty column": PLAIN.replace(",", ",,"),
    "header again": PLAIN.replace("3,4,", "time,load,y\n3,4,"),
    "total": PLAIN + "Total,8.75,186\n",
    "source line": PLAIN + "\nSource: the lab, 2024\nEnd\n",
    "long footer line": PLAIN + "Measured by Ann, Bo, Cy, and Di\n",
    "pandas index": ",time,load,y\n" + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.split())),
    "r row names": "time,load,y\n" + "".join(f"r{i},{r}\n" for i, r in enumerate(ROWS.split())),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_gives_the_same_table(form, read, shown):
    assert shown(read(SAME_TABLE[form])) == EXPECTED


OTHER_TABLES = [
    ("5,5;6,25\n", {"column_1": [5.5], "column_2": [6.25]}),
    ("1,2,3\n4,5,6\n", {"column_1": [1, 4], "column_2": [2, 5], "column_3": [3, 6]}),
    ("1,NA\n4,5\n6,7\n", {"column_1": [1, 4, 6], "column_2": [None, 5, 7]}),
    ("My run\n1 2\n3 4\n5 6\n", {"My": [1, 3, 5], "run": [2, 4, 6]}),
    ("A run of mine\n\n1 2\n3 4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
    ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
    ("air speed\n1.5\n2\n", {"air speed": [1.5, 2]}),
    ("when\n2024-01-02 10:00\n", {"when": ["2024-01-02 10:00:00"]}),
    ("city\nNew York\nRome\nLos Angeles\n", {"city": ["New York", "Rome", "Los Angeles"]}),
    ("x,x,x_2\n1,2,3\n", {"x": [1], "x_3": [2], "x_2": [3]}),
    ("a,b\nu,v\nw,v\n", {"a": ["u", "w"], "b": ["v", "v"]}),
    ("x,y\n1,\n", {"x": [1], "y": [None]}),
    ("x,y\n,\n1,\n2,3\n", {"x": [1, 2], "y": [None, 3]}),
    ("x,y\nNA,NA\n1,2\n", {"x": [None, 1], "y": [None, 2]}),
    ("x,y\noops,1\n2,3\n4,5\n", {"x": [None, 2, 4], "y": [1, 3, 5]}),
    ("x,y\n2,3\n4,5\noops,1\n", {"x": [2, 4, None], "y": [3, 5, 1]}),
    ("g,y\nm,\nf,2\nm,3\n", {"g": ["m", "f", "m"], "y": [None, 2, 3]}),
    ("g,y\nA,\nB,2\nC,3\n", {"g": ["A", "B", "C"], "y": [None, 2, 3]}),
    ("g,y\nlow,1\nmid,2\nmax,3\n", {"g": ["low", "mid", "max"], "y": [1, 2, 3]}),
    ("g,y\nRome,1\nOslo,2\nNew York,\n", {"g": ["Rome", "Oslo", "New York"], "y": [1, 2, None]}),
    ("g,y\nRome,1\nOslo,2\nTotal,3\n", {"g": ["Rome", "Oslo"], "y": [1, 2]}),
    ("id,y\n#1,5\n#2,6\n#3,7\n", {"id": ["#1", "#2", "#3"], "y": [5, 6, 7]}),
    ("@time,t=5\n1,5\n2,6\n", {"@time": [1, 2], "t=5": [5, 6]}),
    ("#,y\n1,5\n2,6\n", {"#": [1, 2], "y": [5, 6]}),
    ("# of rooms,y\n1,5\n2,6\n", {"# of rooms": [1, 2], "y": [5, 6]}),
    ("Name,Ann\nRate,5\nt,V\n1,2\n3,4\n", {"t": [1, 3], "V": [2, 4]}),
    ("x,y\ns,mm\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
    ("y,400,410\n1.5,2.5,3\n2,3,4\n", {"y": [1.5, 2], "400": [2.5, 3], "410": [3, 4]}),
    ("land,2019,2020\nA,5,6.5\nB,7,9\n", {"land": ["A", "B"], "2019": [5, 7], "2020": [6.5, 9]}),
    ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
    (",y\n1990,5\n1991,6\n", {"column_1": [1990, 1991], "y": [5, 6]}),
    ("Time (s) Load (N)\n1 2\n3 4\n", {"Time (s)": [1, 3], "Load (N)": [2, 4]}),
    ("city      y\nNew York  2\nRome      4\n", {"city": ["New York", "Rome"], "y": [2, 4]}),
    ("a b\tc d\nRun 1\t2\nRun 2\t4\n", {"a b": ["Run 1", "Run 2"], "c d": [2, 4]}),
    ('t,y\n"a,\nb",1\n5" x,2\n', {"t": ["a,\nb", '5" x'], "y": [1, 2]}),
    ("t,y\na;b,1\nc;d,2\n", {"t": ["a;b", "c;d"], "y": [1, 2]}),
    ("a, m;b, s\n1,5;2,5\n3,5;4,5\n", {"a, m": [1.5, 3.5], "b, s": [2.5, 4.5]}),
    ("x,y\n1,2\n2,3\n3,5\n4,7\n10,17\n", {"x": [1, 2, 3, 4], "y": [2, 3, 5, 7]}),
]


@pytest.mark.parametrize(("text", "expected"), OTHER_TABLES)
def test_data_is_told_from_names_and_footers(text, expected, read, shown):
    assert shown(read(text)) == expected


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("T (°C)", "µm", "Größe €", "año", "d (µm) à 20 °C ±½")),
        ("Температура воздуха", "cp1251"),
        ("Θερμοκρασία αέρα", "cp1253"),
        ("温度と圧力のデータ", "cp932"),
        *(("µm", wide) for wide in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
    ],
)
def test_legacy_encodings(name, encoding, read):
    assert read(f"{name},y\n1,2\n".encode(encoding)).names == (name, "y")


def test_units_and_lines_are_kept(read):
    table = read("Title\n\ntime,load\n(s),kN\n1,2\n\n3,4\n")
    assert [column.unit for column in table.columns] == ["s", "kN"]
    assert table.lines.tolist() == [5, 7]


def test_overrides_beat_detection(read, shown):
    assert shown(read("a:b\n1:2\n3:4\n", separator=":", skip_footer=1)) == {"a": [1], "b": [2]}
    assert shown(read("junk\n10,20\n1,2\n", header_row=2)) == {"10": [1], "20": [2]}
    assert read(PLAIN, header_row=0).rows == 5
    assert read(PLAIN + "Total,8.75,186\n", skip_footer=0).rows == 5
    assert read("9,9\n" + ROWS, skip=1).rows == 4
    assert read("č,y\n1,2\n".encode("cp1250"), encoding="cp1250").names == ("č", "y")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("\n\n", {}, "no rows"),
        ("x,y\n", {}, "no rows"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", {}, "more cells on line 3"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "Line 1 has 2 cells"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", {}, "fewer than 3 cells on line 3"),
        ('x,y\n1,2\n"3,4\n5,6\n', {}, "line 3"),
        ('[{"x": 1}]', {}, "JSON"),
        (bytes(range(256)), {}, "known format"),
        (PLAIN, {"encoding": "klingon"}, "not a known encoding"),
        (PLAIN, {"sheet": "1"}, "not a workbook"),
        (PLAIN, {"separator": "ab"}, "separator="),
        (PLAIN, {"categorical": ("lod",)}, "Did you mean 'load'"),
    ],
)
def test_refusals_name_the_cause(content, options, message, read):
    with pytest.raises(InputError, match=message):
        read(content, **options)
