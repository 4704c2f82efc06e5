"""Files as instruments and simulators write them: a body among settings and other tables."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import public

from basisfit.errors import InputError
from basisfit.tables.options import ReadOptions
from basisfit.tables.read import read_table

COLUMNS = {
    "time": [0.5 * i for i in range(12)],
    "load": [round(2.25 + i * i / 8, 3) for i in range(12)],
    "y": [30 - 7 * i for i in range(12)],
}
VALUES = list(zip(*COLUMNS.values(), strict=True))


def body(form="{}\t{}\t{}", rows=VALUES):
    return "".join(form.format(*row) + "\n" for row in rows)


NAMES = "time\tload\ty\n"
TABLE = NAMES + body()
SEGMENT = "\nChannels\t3\t\t\t\nSamples\t6\t6\t6\t\nUnit\tVolts\tbar\tAmps\t\n***End***\t\t\t\t\n"
FILES = {
    "settings as wide as the table": "Rate\t100\t200\nGain\t2\t3\nMode\tfast\tslow\n" + TABLE,
    "wider settings": "log\tshed\tmodel\t8\tsystem\tprogram\t51\ttable\tfive\n" + TABLE,
    "wider settings of words": "\t".join("abcdefghi") + "\n" + TABLE,
    "more settings than rows": "".join(f"Gain {i}\t{i}.5\n" for i in range(90)) + TABLE,
    "settings with another separator": "".join(f"Gain {i}, {i}, V\n" for i in range(90)) + TABLE,
    "settings below": TABLE + "\n[Extended]\n" + "".join(f"Gain {i}\t{i}\n" for i in range(300)),
    "an empty first column": SEGMENT + "X\ttime\tload\ty\tComment\n" + body("\t{}\t{}\t{}"),
    "segments": "".join(
        SEGMENT + "X\ttime\tload\ty\tComment\n" + body("\t{}\t{}\t{}", rows)
        for rows in (VALUES[:4], VALUES[4:])
    ),
    "files joined": "".join(
        "Operator\tAnn\nRate\t5\n" + NAMES + body(rows=rows) for rows in (VALUES[:4], VALUES[4:])
    ),
    "headings between runs": NAMES
    + body(rows=VALUES[:5])
    + "\nSecond run\n"
    + body(rows=VALUES[5:]),
    "results below": TABLE + "\nResults\n\t1\t2\nA\t4.5\tSlope\n\t0.9\tFit\nB\t5.5\tSlope\n",
    "statistics below": TABLE + "\nSlope\t1.5\t2.5\nOffset\t0.5\t1\n",
    "another table below": TABLE + "\nfreq\treal\timag\n" + body(rows=VALUES[:5]),
    "another table straight below": TABLE + "freq\treal\timag\n" + body(rows=VALUES[:5]),
    "another table above": "freq\treal\timag\n" + body(rows=VALUES[7:]) + "\n" + TABLE,
    "a wider table below": TABLE + "\n" + body("{0}\t{1}\t{2}\t{0}\t{1}", VALUES[:5]),
    "indented tables": "REST\tTABLE\t3\n\tt\tV\n\ts\tV\n\t0\t1\n\t1\t2\n\t2\t3\n"
    + "CURVE\tTABLE\n\ttime\tload\ty\n\t#\tV\tA\n"
    + body("\t{}\t{}\t{}")
    + "ABORTED\tTOGGLE\tT\tRun aborted\n",
    "commented tables": "# time load y\n" + body("{} {} {}") + "\n\n# time drag z\n1 2 3\n4 5 6\n",
    "names in brackets": '"monitor"\n"time" "load etc.."\n("time" "load" "y")\n' + body("{} {} {}"),
    "vectors": "# Forces\n# time \t(load y)\n" + body("{}\t({} {})"),
    "nested vectors": "# time load y\n" + body("{} [[{}] [{} ]]").replace("] [", " "),
    "percent comments": "% Model,plate\n% Nodes,12\n% time,load,y\n" + body("{},{},{}"),
    "bang comments": "! Sweep of 12 points\n! time load y\n" + body("{} {} {}"),
    "names, units and processing": "A,shed,B,7\ntime,load,y\nTS,Deg C,Volts\n,Smp,Avg\n"
    + body("{},{},{}"),
    "directives": "time load y\n"
    + body("{} {} {}", VALUES[:5])
    + 'ZONE T="b", I=7, F=POINT\n'
    + body("{} {} {}", VALUES[5:]),
    "a log below": "time load y\n"
    + body("{} {} {}")
    + "Loop time of 1.2 on 1 core\n\nPair | 0.3 | 80\n",
    "a closing bracket": "time load y\n" + body("{} {} {}") + ")\n",
}


@pytest.mark.parametrize("form", FILES)
def test_the_body_is_found_among_its_surroundings(form, read, shown):
    columns = shown(read(FILES[form]))
    assert {name: cells for name, cells in columns.items() if any(cells)} == COLUMNS


@pytest.mark.parametrize("form", [form for form in FILES if "another table" in form])
def test_the_note_on_another_table_names_the_flag_that_reads_it(form, read):
    (note,) = (note for note in read(FILES[form]).notes if "another table" in note)
    other = read(FILES[form], header_row=int(note.split("header_row=")[1].split()[0]))
    assert (other.names, other.rows) == (("freq", "real", "imag"), 5)


def test_another_table_far_below_the_head_is_not_joined(read):
    table = read(NAMES + body() * 2000 + "\nfreq\treal\timag\n" + body() * 2000)
    assert table.rows == 24_000
    assert "header_row=24003" in table.notes[0]


@pytest.mark.parametrize(
    "odd",
    [
        "\n<LOD\t1\t2\n<LOD\t2\t3\n<LOD\t3\t4\n",
        "\n1\tOVER\tOVER\n2\tOVER\tOVER\n3\tOVER\tOVER\n",
        "\n1\t2\n3\t4\n5\t6\n",
        "\nNA\tNA\t1\n\t\t2\nNA\tNA\tNA\n",
        "failed\tfailed\tfailed\n1\t2\t3\n4\t5\t6\n",
    ],
)
@pytest.mark.parametrize("more", ["", body()])
def test_rows_with_gaps_or_bad_cells_are_no_other_table(odd, more, read):
    assert read(TABLE + odd + more).rows == 15 + more.count("\n")


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("place", [0, 1, 4, 20, 30])
@pytest.mark.parametrize(
    "odd",
    ["S99,<LOD,<LOQ", "S99,<0.05,>20", "S99,failed,failed", "S99,,lost", "S99,,", "Ann,DNF,7"],
)
def test_a_row_of_data_with_words_in_it_is_no_row_of_names(odd, place, gap, read):
    rows = [f"S{i},{i}.5,{2 * i}\n" for i in range(30)]
    rows.insert(place, f"{gap}{odd}\n")
    table = read("id,a,b\n" + "".join(rows))
    assert (table.names, table.rows) == (("id", "a", "b"), 31)


@pytest.mark.parametrize("labels", [["control"] * 3, ["A1", "A2", "A3"]])
def test_a_group_with_words_for_numbers_stays(labels, read):
    group = "".join(f"{label},1\n" for label in labels)
    for rows in (group + "\n" + body("{},{}"), body("{},{}") + "\n" + group):
        table = read("dose,y\n" + rows)
        assert (table.names, table.rows) == (("dose", "y"), 15)


def test_the_same_names_in_other_units_are_another_table(read):
    table = read("t,F\ns,N\n" + body("{},{}") + "t,F\nms,kN\n" + body("{},{}"))
    assert table.rows == 12
    assert "header_row=15" in table.notes[-1]


def test_settings_beside_the_first_rows_do_not_hide_them(read):
    assert read("Length,12,,0,1\nSource,CH1,,0,2\n" + body(",,,{},{}")).rows == 14


@pytest.mark.parametrize(
    "text",
    [
        "XUNITS\tNM\nYUNITS\tABS\nFIRST\t5\nPOINTS\t12\nXYDATA\n" + body("{}\t{}"),
        '@ title "Energies"\n@ s0 legend "Energy"\n' + body("{} {}"),
        'TITLE = "plate"\nZONE T="a", I=12\n' + body("{} {}"),
    ],
)
def test_settings_are_not_the_names_of_a_body_without_any(text, read):
    table = read(text)
    assert (table.names, table.rows) == (("column_1", "column_2"), 12)


def test_names_with_spaces_stand_above_their_columns(read):
    names = "% x         y           Heat flux (W) T (K) @ t=1\n"
    table = read("% Model:    plate\n" + names + body("{0:<12}{1:<12}{2:<12}{0}"))
    assert table.names == ("x", "y", "Heat flux (W)", "T (K) @ t=1")
    table = read("      time  air speed wall heat\n" + body("{:10}{:11}{:10}"))
    assert table.names == ("time", "air speed", "wall heat")


def test_a_hash_may_be_a_label_or_a_name(read):
    assert read("pump,x,y\n" + body("#1,{},{}") + body("spare,{},{}")).rows == 24
    assert read('"Title: shed"\n"#","a, b","y","Event"\n' + body("{},{},{},")).names[0] == "#"
    table = read("x,y\n#1,2\n" + body("{},{}"))
    assert (table.rows, "line 2" in table.notes[0]) == (12, True)


@pytest.mark.parametrize(
    "text",
    [
        'g,x,y\nA,1,2\n",3,4\nB,5,6\n",7,8\n',
        'x,g\n1,A\n2,"\n3,B\n4,"\n',
        'g,h,y\nA,B,1\n",",2\nC,D,3\n',
    ],
)
def test_ditto_marks_are_refused_with_their_line(text, read):
    with pytest.raises(InputError, match=r"Line 3 .*ditto"):
        read(text)


WORDS = st.sampled_from(["Operator", "Gain", "mode", "Cell four", "fast", "Lab", "Zero", "on"])
SETTINGS = st.lists(st.tuples(WORDS, st.lists(WORDS | st.integers(0, 99).map(str), max_size=8)))


@pytest.mark.slow
@settings(max_examples=150)
@given(SETTINGS, SETTINGS, st.sampled_from("\t,;|"), st.booleans())
def test_no_settings_above_or_below_change_the_table(tmp_path_factory, above, below, mark, units):
    def lines(pairs):
        return "".join("\t".join([key, *values]) + "\n" for key, values in pairs[:9])

    table = NAMES + "s\tkN\tmm\n" * units + body()
    text = lines(above) + "\n" + table + "\nResults\n" * bool(below) + lines(below)
    path = tmp_path_factory.getbasetemp() / "settings.csv"
    path.write_text(text.replace("\t", mark))
    assert {c.name: c.values.tolist() for c in read_table(path).columns} == COLUMNS


def test_the_public_faults_read_as_expected():
    answers = json.loads(public("faults/answers.json").read_text(encoding="utf-8"))
    for name, answer in answers.items():
        if answer["check"] != "read":
            continue
        table = read_table(public(f"faults/{name}"), ReadOptions())
        assert table.rows in answer["rows"], name
        assert len(table.columns) == answer.get("columns", len(table.columns)), name
        assert set(answer.get("names", ())) <= set(table.names), name
        assert table.reading.get("date_order", "ymd") == answer.get("date_order", "ymd"), name
        if (key := answer.get("column")) is not None:
            column = table.columns[key] if isinstance(key, int) else table.column(key)
            assert column.valid == answer["valid"], name
            assert np.nansum(column.values) == pytest.approx(answer["sum"], rel=1e-12), name


@pytest.mark.parametrize(
    "setting", ["Flipped = ,NO,NO", "Flipped,NO,NO", "Range (V):,1,2", "Coupling =,AC,DC"]
)
def test_a_setting_just_above_the_names_is_no_part_of_them(setting, read):
    table = read(f"Points =,12,\nProbe =,1,10\n{setting}\nt,U (V),U (V)\n" + body("{},{},{}"))
    assert (table.names, table.rows) == (("t", "U (V)", "U (V)_2"), 12)


def test_channels_just_above_repeated_names_tell_them_apart(read):
    table = read("Points =,12,\nInput,CH 1,CH 2\nTime (s),U (V),U (V)\n" + body("{},{},{}"))
    assert table.names == ("Time (s)", "CH 1 U (V)", "CH 2 U (V)")


WELLS = [(k / 2, *(round(0.11 * k + 0.013 * j, 3) for j in range(1, 5))) for k in range(12)]


@pytest.mark.parametrize(
    "heading",
    [
        "time;WT;WT;WT;WT\n;1;1;2;2\n;40;0.5;40;0.5\n",
        "time;WT;WT;WT;WT\nh;OD;OD;OD;OD\n;40;10;2.5;0\n",
        "time;A1;A2;A3;A4\n;1;2;3;4\n;0.5;0.5;2.5;2.5\n",
    ],
)
def test_rows_of_replicate_and_dose_are_no_measurements(heading, read):
    table = read(heading + body("{};{};{};{};{}", WELLS))
    np.testing.assert_array_equal(np.transpose([c.values for c in table.columns]), WELLS)
    assert any("Line 3 has no time" in note for note in table.notes)


@pytest.mark.parametrize(
    ("top", "end"),
    [("t;a;b;c;d\n;0.1;0.2;0.3;0.4\n", ""), ("t;a;a;a;a\n;1;2;3;4\n", ";5;6;7;8\n")],
)
def test_a_first_row_that_only_lacks_its_time_is_data(top, end, read):
    assert read(top + body("{};{};{};{};{}", WELLS) + end).rows == 13 + bool(end)


@pytest.mark.parametrize("indent", ["", "\t"])
@pytest.mark.parametrize("padding", ["0:00:00\n", "00:00:00\t\t\n"])
@pytest.mark.parametrize("count", [2, 300])
@pytest.mark.parametrize("below", ["", "\nResults\n\t1\t2\nA\t4.5\tMax V\n\t0.9\tLag\n"])
def test_cycles_that_a_plate_reader_never_read_are_left_out(
    indent, padding, count, below, read, shown
):
    cycles = [(f"0:{5 * k:02}:00", *row[1:]) for k, row in enumerate(VALUES)]
    top = f"Software Version\t3.11\nReader Type:\tPlate\n\n600\n\n{indent}Time\tA1\tA2\n"
    table = read(top + body(indent + "{}\t{}\t{}", cycles) + (indent + padding) * count + below)
    times = [300 * k for k in range(12)]
    assert shown(table) == {"Time": times, "A1": COLUMNS["load"], "A2": COLUMNS["y"]}


def test_midnight_in_a_single_column_is_data(read, shown):
    assert shown(read("at\n0:00:00\n0:01:00\n0:00:00\n")) == {"at": [0, 60, 0]}


@pytest.mark.parametrize("width", [5, 9, 12, 25])
@pytest.mark.parametrize(
    "names",
    [
        ("x", "y", "T (K) @ t=1", "p (Pa) @ t=1"),
        ("x", "y", "ht.k (W/(m*K)) @ t=0.5, p=2", "u @ t=0.5, p=2"),
        ("x", "y", "Total heat flux magnitude (W/m^2)", "Air pressure (Pa)"),
    ],
)
def test_a_long_name_may_overrun_its_field(names, width, read):
    def line(cells):
        return "".join(f"{cell} ".ljust(width) for cell in cells).rstrip() + "\n"

    rows = "".join(line(row[:4]) for row in WELLS)
    table = read("% Model:    plate\n% Nodes:    12\n" + line([f"% {names[0]}", *names[1:]]) + rows)
    assert (table.names, table.rows) == (names, 12)


def test_rows_of_replicate_and_dose_are_found_where_time_comes_last(read):
    table = read("WT;WT;WT;WT;time\n1;1;2;2;\n40;0;40;0;\n" + body("{1};{2};{3};{4};{0}", WELLS))
    assert table.column("time").values.tolist() == [row[0] for row in WELLS]
