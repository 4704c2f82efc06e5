import pytest

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.cells.column import column_of_text
from basisfit.tables.naming import find_name
from basisfit.tables.remarks import MemoryRemarks, Remarks


def notes_on(cells, remarks, name="x"):
    column_of_text(name, cells, None, remarks)
    return remarks.take()


@pytest.mark.parametrize(("collector", "option"), [(Remarks, "decimal"), (MemoryRemarks, None)])
def test_only_a_file_is_offered_the_options_of_files(collector, option):
    (note,) = notes_on(["1,234", "2.5", "3.5"], collector(), name="a--b")
    assert (note.code, note.option) == ("thousands-mark", option)
    assert note.startswith("In column 'a--b', the comma in '1,234' is read as a thousands mark.")


def test_data_in_memory_is_offered_missing():
    (note,) = notes_on(["1", "2", "3", "-999"], MemoryRemarks())
    assert Option("missing", ["-999"]) in note.parts


def test_an_ambiguity_in_memory_has_a_cure_without_options():
    with pytest.raises(InputError, match="Convert the column") as caught:
        notes_on(["01/02/2024", "03/04/2024"], MemoryRemarks(strict=True))
    assert (caught.value.code, caught.value.option) == ("ambiguous-date-order", None)


@pytest.mark.parametrize("name", ["levle", "zzz"])
def test_an_unknown_column_has_its_code(name):
    with pytest.raises(InputError) as caught:
        find_name(name, ["time", "level"])
    assert caught.value.code == "unknown-column"
