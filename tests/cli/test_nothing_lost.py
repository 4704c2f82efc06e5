"""`predict` reads as `fit` did, writes what its ending says, and destroys nothing."""

import datetime
import gzip
import io

import numpy as np
import openpyxl
import polars as pl
import pytest
from typer.testing import CliRunner

from basisfit import InputError
from basisfit.cli.main import app
from basisfit.model.file import load
from basisfit.tables.read import read_table


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(text):
    return CliRunner().invoke(app, text.split(), catch_exceptions=False)


def save(name, *lines):
    with open(name, "w", encoding="utf-8") as file:
        print(*lines, sep="\n", file=file)


def fit(*lines):
    save("t.csv", *lines)
    return command("fit t.csv --target y --method linear -o m")


def predicted(*lines, name="new.csv"):
    if lines:
        save(name, *lines)
    command(f"predict m {name} -o out.csv")
    return pl.read_csv("out.csv")["prediction"].to_list()


def percent_book(name, values):
    book = openpyxl.Workbook()
    book.active.append(["rh", "y"])
    for row, value in enumerate(values, start=2):
        book.active.append([value, 30 * value])
        book.active.cell(row, 1).number_format = "0%"
    book.save(name)


def test_a_percentage_is_the_same_in_a_sheet_and_in_text():
    fit("rh,y", *(f"{k}%,{0.3 * k}" for k in range(0, 100, 5)))
    percent_book("new.xlsx", [0.5, 0.07])
    assert predicted(name="new.xlsx") == pytest.approx([15, 2.1])
    percent_book("t.xlsx", np.linspace(0, 1, 21))
    command("fit t.xlsx --target y --method linear -o m")
    assert predicted("rh", "50%") == pytest.approx([15])


def test_a_model_of_fractions_gets_fractions_from_a_sheet():
    fit("rh,y", *(f"{k / 100},{0.3 * k}" for k in range(0, 100, 5)))
    percent_book("new.xlsx", [0.5])
    assert "as fractions" in command("predict m new.xlsx").stderr
    assert predicted(name="new.xlsx") == pytest.approx([15])


@pytest.mark.parametrize(
    ("row", "new", "value"),
    [("{}.100,5;{}", "2.500", 2500), ("{},100.5;{}", "2,500", 2500), ("{},1005;{}", "2,500", 2.5)],
)
def test_the_training_files_marks_settle_what_a_new_file_leaves_open(row, new, value):
    fit("m;y", *(row.format(k, k) for k in range(1, 12)))
    assert predicted("m;note", f"{new};a") == pytest.approx(predicted("m", value))


@pytest.mark.parametrize(
    ("dates", "short", "iso"),
    [
        ([f"1/15/{year}" for year in range(30, 70)], "1/15/72", "2072-01-15"),
        ([f"1/15/{year}" for year in range(55, 95)], "1/15/48", "1948-01-15"),
        ([f"23/{m:02}/{d}" for m in (6, 7) for d in range(13, 29)], "23/07/29", "2023-07-29"),
        ([f"2024-01-{day}" for day in range(10, 30)], "13/01/24", "2024-01-13"),
    ],
)
def test_a_short_year_is_read_as_in_training(dates, short, iso):
    fit("d,y", *(f"{date},{k}" for k, date in enumerate(dates)))
    assert predicted("d", short) == predicted("d", iso)


def test_names_that_differ_by_case_do_not_stand_for_each_other():
    fit("T,t,y", *(f"{k},{k * k % 7},{k + 10 * (k * k % 7)}" for k in range(20)))
    assert predicted("t,T", "1,2") == pytest.approx([12])
    with pytest.raises(InputError, match="needs the input 't'"):
        predicted("T", "1")
    fit("Y,y", *(f"{k},{2 * k}" for k in range(20)))
    with pytest.raises(InputError, match="needs the input 'Y'"):
        predicted("y", "1")


@pytest.mark.parametrize("ending", ["csv", "tsv", "txt", "xlsx", "parquet", "csv.gz"])
def test_our_own_output_has_its_format_and_reads_back_unchanged(ending):
    labels = ["+", "-", "=A1", "''@x", "é"]
    rows = (f"{labels[k % 5]},{k / 7},2024-02-{k + 1:02},00{k},{k % 5 + k}" for k in range(20))
    fit("+A,x (°C),day,code,y", *rows)
    command(f"predict m t.csv --interval 0.9 -o out.{ending}")
    with open(f"out.{ending}", "rb") as file:
        content = gzip.decompress(file.read()) if ending == "csv.gz" else file.read()
    starts = {"xlsx": b"PK", "parquet": b"PAR1", "tsv": b"\xef\xbb\xbf'+A\t"}
    assert content.startswith(starts.get(ending, b"\xef\xbb\xbf'+A,"))
    given, back = read_table("t.csv"), read_table(f"out.{ending}")
    assert back.names == (*given.names, "prediction", "outside", "lower", "upper")
    for ours, theirs in zip(given.columns, back.columns, strict=False):
        assert (ours.kind, ours.labels) == (theirs.kind, theirs.labels)
        np.testing.assert_array_equal(ours.values, theirs.values)
    assert back.column("prediction").values.tolist() == predicted(name="t.csv")
    if ending == "xlsx":
        row = list(openpyxl.load_workbook(io.BytesIO(content)).active.rows)[3]
        assert [cell.value for cell in row[:4]] == [
            "=A1",
            2 / 7,
            datetime.datetime(2024, 2, 3),
            "002",
        ]
        assert row[0].data_type == "s"


def test_plain_text_has_no_byte_order_mark(tmp_path):
    fit("x,y", *(f"{k},{2 * k}" for k in range(20)))
    predicted("x", "1")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"x,prediction")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("predict m t.csv -o t.csv", "destroy the input"),
        ("predict m t.csv -o ./sub/../t.csv", "destroy the input"),
        ("predict m t.csv -o m", "destroy the input"),
        ("predict m t.csv -o old.xls", "Cannot write a table as .xls"),
        ("predict m sub -o new.csv", "sub is a folder"),
        ("predict m t.csv -o old.csv", "basisfit did not write"),
        ("fit t.csv --target y -o old.csv", "not a .csv file"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(text, words, tmp_path):
    fit("x,y", *(f"{k},{2 * k}" for k in range(20)))
    (tmp_path / "sub").mkdir(), save("old.xls", "mine"), save("old.csv", "mine")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=words):
        command(text)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("typo", [1e9, 63700, 637, 6.37, -637])
def test_a_mistyped_input_is_named_and_does_not_widen_the_range(typo):
    x = np.linspace(0, 1, 80)
    rows = [f"{typo if k == 50 else v},{np.sin(5 * v)}" for k, v in enumerate(x)]
    notes = " ".join(fit("x,y", *rows).stderr.split())
    assert f"'x' is {typo:.6g} in line 52" in notes
    assert "outlier" not in notes
    predicted("x", "-20", "0.5", "3")
    assert pl.read_csv("out.csv")["outside"].to_list() == [True, False, True]


def test_summaries_amid_the_rows_get_a_note():
    labels = ["S1", "S2", "S3", "Mean", "SD", "S4", "S5", "S6"]
    done = fit("id,x,y", *(f"{label},{k},{k}" for k, label in enumerate(labels)))
    assert "'Mean', 'SD' are fitted as data" in " ".join(done.stderr.split())


@pytest.mark.parametrize(("label", "noted"), [("WEST", True), ("West.", True), ("Wets", False)])
def test_labels_that_are_nearly_alike_get_a_note(label, noted):
    done = fit("site,y", *(f"{('East', 'West', label)[k % 3]},{k}" for k in range(12)))
    assert ("spell them alike" in " ".join(done.stderr.split())) == noted


@pytest.mark.parametrize(("how", "noted"), [("--formula a[g]*x", False), ("--method linear", True)])
def test_only_a_method_that_merges_rare_levels_says_so(how, noted):
    save("t.csv", "g,x,y", *(f"L{k},{x},{(k + 1) * x}" for k in range(70) for x in (1, 2, 3)))
    done = command(f"fit t.csv --target y {how} --jobs 1 -o m")
    assert ("commonest are told apart" in " ".join(done.stderr.split())) == noted
    if not noted:
        assert predicted("g,x", *(f"L{k},1" for k in range(70))) == pytest.approx(range(1, 71))


def test_keeping_outliers_is_remembered_and_excludes_a_robust_fit():
    save("t.csv", "x,y", *(f"{k},{2 * k}" for k in range(20)))
    command("fit t.csv --target y --method linear --keep-outliers -o m")
    command("fit t.csv --like m -o same")
    command("fit t.csv --like m --robust -o other")
    assert [load(name).spec.keep_outliers for name in ("same", "other")] == [True, False]
    with pytest.raises(InputError, match="Give one of the two"):
        command("fit t.csv --target y --robust --keep-outliers -o m")
