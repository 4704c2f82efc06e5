"""Which of the point and the comma marks the decimals of a column."""

from collections.abc import Sequence

from basisfit.messages import Option
from basisfit.tables.cells.survey import Survey
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, quoted

_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
# A decimal comma may be a slip if there are more than this many cells like 1.234 for each one.
_POINTS_PER_STRAY_COMMA = 20
# So many numbers with exactly three digits after their mark, and none with fewer, are no chance.
_MIN_CELLS_TO_SHOW_GROUPING = 20


class DecimalMarks:
    """The choice of decimal marks in one file, whose clear columns settle the unclear ones.

    `separator` is the name of the file's separator, or empty if it is no text file.
    """

    def __init__(
        self, surveys: Sequence[Survey], options: ReadOptions, remarks: Remarks, separator: str
    ) -> None:
        self.options = options
        self.remarks = remarks
        self.separator = separator
        self.marks_in_file = {
            survey.decisive.most_common(1)[0][0]
            for survey in surveys
            if survey.numbers > survey.present / 2 and survey.decisive.total()
        }

    def choose(self, name: str, survey: Survey) -> tuple[str, ...]:
        """Return the decimal marks to try on the cells of a column, in order."""
        if self.options.decimal_mark:
            return (self.options.decimal_mark,)
        if survey.decisive["."] and survey.decisive[","]:
            return self._both_marks(name, survey)
        if self._has_stray_comma(survey):
            self._report_ambiguity(name, survey, ".", guess=".")
            return (".", ",")
        if survey.decisive.total():
            decimal = survey.decisive.most_common(1)[0][0]
        elif survey.two_way.total():
            decimal = self._mark_of_ambiguous_column(name, survey)
        else:
            return (".",)
        self._note_thousands(name, survey, _OTHER_MARK[decimal])
        return (decimal,)

    def _has_stray_comma(self, survey: Survey) -> bool:
        """Tell whether a rare 1,5 would turn a column of 1.234 and 2.345 into thousands."""
        commas = survey.decisive[","]
        are_rare = survey.two_way["."] > _POINTS_PER_STRAY_COMMA * commas
        return commas > 0 and are_rare and "." in self.marks_in_file

    def _both_marks(self, name: str, survey: Survey) -> tuple[str, ...]:
        (usual, _), (rare, _) = survey.decisive.most_common()
        if survey.two_way[rare]:
            self._report_ambiguity(name, survey, rare, guess=usual)
        self.remarks.note(
            "mixed-decimal-marks",
            f"Column {name!r} mixes decimal points and decimal commas; both are read.",
            column=name,
        )
        return (usual, rare)

    def _mark_of_ambiguous_column(self, name: str, survey: Survey) -> str:
        """Return the decimal mark of a column whose only marked cells are like 1,234 or 1.234."""
        mark = survey.two_way.most_common(1)[0][0]
        if self.options.thousands is not None:
            return mark
        if len(self.marks_in_file) == 1:
            return next(iter(self.marks_in_file))
        if self.separator and mark == self.options.default_decimal:
            return mark
        if self.separator and mark == self.options.default_thousands:
            return _OTHER_MARK[mark]
        has_semicolons = self.separator == "semicolon"
        is_grouped = _looks_grouped(survey, mark)
        if mark == ".":
            is_european = has_semicolons and self.options.default_decimal == ","
            may_use_commas = has_semicolons or bool(self.marks_in_file)
            if not is_european and not (is_grouped and may_use_commas):
                return "."
        elif is_grouped and not has_semicolons:
            return "."
        guess = "," if has_semicolons else "."
        self._report_ambiguity(name, survey, mark, guess=guess)
        return guess

    def _note_thousands(self, name: str, survey: Survey, mark: str) -> None:
        if example := survey.examples.get(mark):
            self.remarks.note(
                "thousands-mark",
                f"In column {name!r}, the {_MARK_NAMES[mark]} in {quoted(example)} "
                "is read as a thousands mark.",
                cure=[Option("decimal", _MARK_NAMES[mark]), " changes that."],
                column=name,
            )

    def _report_ambiguity(self, name: str, survey: Survey, mark: str, *, guess: str) -> None:
        self.remarks.ambiguity(
            "ambiguous-decimal-mark",
            f"In column {name!r}, the {_MARK_NAMES[mark]} in {quoted(survey.examples[mark])} "
            "could mark decimals or thousands.",
            guess=f"It is read as marking {'decimals' if guess == mark else 'thousands'}.",
            cure=[
                "Name the decimal mark with ",
                Option("decimal", "point"),
                " or ",
                Option("decimal", "comma"),
                ".",
            ],
            column=name,
        )


def _looks_grouped(survey: Survey, mark: str) -> bool:
    """Tell whether a mark seems to group thousands.

    Whoever writes 950 without decimals would not write 1,200 with them, or always three of them.
    """
    some_are_unmarked = survey.numbers > survey.two_way.total()
    always_three_digits = survey.two_way[mark] >= _MIN_CELLS_TO_SHOW_GROUPING
    return some_are_unmarked and (survey.ends_in_zero or always_three_digits)
