"""Replicates side by side, a column for each curve, and series that run across."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from openpyxl import Workbook

from basisfit.api.frames import from_memory, turned_from_memory
from basisfit.errors import InputError
from basisfit.tables.options import ReadOptions, TrainingColumn
from basisfit.tables.read import read_table
from basisfit.tables.wide import with_curves_stacked, with_replicates_stacked

DOSES = [0, 0.1, 1, 10, 100]
# By dose, three replicates of a control and two of a treatment.
RESPONSES = np.random.default_rng(0).uniform(1, 99, (5, 5)).round(1)
BODY = "".join(f"{d},{','.join(map(str, row))}\n" for d, row in zip(DOSES, RESPONSES, strict=True))
LONG = {
    "curve": ["Control"] * 15 + ["Treated"] * 10,
    "Dose": [*np.repeat(DOSES, 3), *np.repeat(DOSES, 2)],
    "value": [*RESPONSES[:, :3].ravel(), *RESPONSES[:, 3:].ravel()],
}
HEADINGS = [
    "Dose,Control,,,Treated,\n",
    "Dose,Control,Control,Control,Treated,Treated\n",
    "Assay of 3 May\n\nDose,Control,,,Treated,\n",
    "Dose,Control,,,Treated,\n,Y1,Y2,Y3,Y1,Y2\n",
    ",Control,,,Treated,\nDose,A:Y1,A:Y2,A:Y3,B:Y1,B:Y2\n",
    "Dose,Control,,,Treated,\n,1,2,3,1,2\n",
    "Dose,Control,,,Treated,\nuM,%,%,%,%,%\n",
    "Dose,Control rep 1,Control rep 2,Control rep 3,Treated_rep1,Treated_rep2\n",
]


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("curves", [["all"], ["Control,Treated"], ["control:treated"]])
def test_curves_with_replicates_give_the_long_table(read, shown, heading, curves):
    table = with_curves_stacked(read(heading + BODY), curves).table
    assert shown(table) == LONG
    lines = heading.count("\n") + 1 + np.arange(5)
    assert table.lines.tolist() == [*np.repeat(lines, 3), *np.repeat(lines, 2)]


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_target_takes_its_replicates_and_no_other_series(read, shown, heading):
    long = with_replicates_stacked(read(heading + BODY), ["Control"])
    assert shown(long.table) == {"Dose": LONG["Dose"][:15], "Control": LONG["value"][:15]}
    assert "replicates" in [note.code for note in long.table.notes]


@pytest.mark.parametrize("heading", HEADINGS[:2])
def test_frames_that_libraries_read_keep_their_replicates(shown, heading):
    for frame in (pd.read_csv(io.StringIO(heading + BODY)), pl.read_csv((heading + BODY).encode())):
        assert shown(with_curves_stacked(from_memory(frame), ["all"]).table) == LONG


def test_remarks_other_units_and_named_inputs_are_no_replicates(read):
    table = read("x,y,\n1,2.5,ok\n2,3.5,again\n3,4.5,ok\n")
    assert with_replicates_stacked(table, ["y"]).table is table
    table = read("x,y,y\ns,V,A\n1,2.5,1\n2,3.5,3\n3,4.5,2\n")
    assert with_replicates_stacked(table, ["y"]).table is table
    table = read("x,y,y\n1,2.5,1\n2,3.5,3\n3,4.5,2\n")
    assert with_replicates_stacked(table, ["y"], ["y_2"]).table is table
    assert with_replicates_stacked(table, ["y"]).table.rows == 6


def test_each_curve_takes_the_input_and_the_deviation_beside_it(read, shown):
    table = read("x,A,SD,x,B,SD\n1,10,0.1,5,50,0.5\n2,20,0.2,6,60,0.6\n")
    for curves in (["all"], ["A:B"]):
        long = with_curves_stacked(table, curves, inputs=["x"], reserved=["SD"])
        assert shown(long.table) == {
            "curve": ["A", "A", "B", "B"],
            "x": [1, 2, 5, 6],
            "SD": [0.1, 0.2, 0.5, 0.6],
            "value": [10, 20, 50, 60],
        }


def test_blank_censored_and_overflowing_wells(read):
    table = read("t,A1,A2,A3,A4\n0,<0.1,,1,OVER\n1,0.5,,OVER,OVER\n2,,,>4,OVER\n")
    long = with_curves_stacked(table, ["all"]).table
    assert long.column("curve").labels == ("A1", "A2", "A3", "A4")
    gap = np.nan
    expected = [0.1, 0.5, gap, gap, gap, gap, 1, gap, 4, gap, gap, gap]
    np.testing.assert_array_equal(long.column("value").values, expected)
    assert long.column("value").censoring.tolist() == [-1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0]


def test_wrong_curves_are_refused(read):
    table = read(HEADINGS[0] + BODY)
    with pytest.raises(InputError, match="Did you mean 'Treated'"):
        with_curves_stacked(table, ["Control:Treat"])
    with pytest.raises(InputError, match="none is left for the input"):
        with_curves_stacked(table, ["Dose:Treated"])


TIMES = [0, 600.2, 1200.1, 1800.4, 2400.3]
WELLS = {f"A{i + 1}": row.tolist() for i, row in enumerate(RESPONSES)}
TOPS = {
    "plain": ([["Time", *TIMES]], []),
    "with settings": (
        [["Mode", "Absorbance"], [], ["Cycle Nr.", 1, 2, 3, 4, 5], ["Time", *TIMES]],
        [],
    ),
    "two labels": ([[None, "Plate", 0, 0, 0, 0, 0], ["Well", "Time", *TIMES]], [None]),
    "contents": ([["Well", "Content", *["Raw Data"] * 5], [None, "Time", *TIMES]], ["Sample"]),
    "a gap": ([["Time", *TIMES], []], []),
}


def across(kind):
    top, label = TOPS[kind]
    wells = [[name, *label, *values] for name, values in WELLS.items()]
    return [*top, *wells, [], ["End Time:", "14:30"]]


def as_text(rows, separator=","):
    lines = (separator.join("" if cell is None else str(cell) for cell in row) for row in rows)
    return "\n".join(lines) + "\n"


def assert_is_the_plate(table, shown):
    assert shown(with_curves_stacked(table, ["all"]).table) == {
        "curve": np.repeat(list(WELLS), 5).tolist(),
        "Time": TIMES * 5,
        "value": RESPONSES.ravel().tolist(),
    }


@pytest.mark.parametrize("kind", TOPS)
def test_transposed_text_and_sheets(read, shown, tmp_path, kind):
    rows = across(kind)
    assert_is_the_plate(read(as_text(rows), transpose=True), shown)
    assert_is_the_plate(read(as_text(rows, ";").replace(".", ","), transpose=True), shown)
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "plate.xlsx")
    assert_is_the_plate(read_table(tmp_path / "plate.xlsx", ReadOptions(transpose=True)), shown)


def test_transposed_frames_and_parquet(shown, tmp_path):
    frame = pd.DataFrame(RESPONSES, index=pd.Index(WELLS, name="Time"), columns=TIMES)
    assert_is_the_plate(turned_from_memory(frame), shown)
    columns = {"Time": list(WELLS)} | dict(zip(map(str, TIMES), RESPONSES.T, strict=True))
    pl.DataFrame(columns).write_parquet(tmp_path / "plate.parquet")
    assert_is_the_plate(read_table(tmp_path / "plate.parquet", ReadOptions(transpose=True)), shown)


def test_a_second_block_of_the_same_wells_is_left_out(read, shown):
    rows = across("plain")[:-1]
    table = read(as_text(rows + rows), transpose=True)
    assert_is_the_plate(table, shown)
    assert "lines 1 to 6" in table.notes[0]
    assert (table.line_word, table.lines.tolist()) == ("column", [2, 3, 4, 5, 6])


@pytest.mark.parametrize("kind", ["plain", "with settings", "two labels"])
def test_times_that_run_across_are_no_data_and_the_note_names_the_cure(read, kind):
    table = read(as_text(across(kind)))
    assert table.rows == len(WELLS)
    assert "transpose" in [note.option for note in table.notes]


def test_a_first_sample_that_rises_is_still_data(read):
    table = read("blank,0.1,0.2,0.5,0.9\nS1,1.5,2,3.5,4\nS2,1,3,3.5,6\nS3,2,1,3,4\n")
    assert table.rows == 4


def test_a_later_file_is_transposed_only_if_it_runs_across(read):
    like = {"default_transpose": True, "habits": {"Time": TrainingColumn("number")}}
    assert read(as_text(across("plain")), **like).column("A1").values.tolist() == WELLS["A1"]
    assert read("Time,A1\n0,1.5\n1,2.5\n", **like).column("A1").values.tolist() == [1.5, 2.5]
