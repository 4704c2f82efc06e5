"""The law, its constants and the warnings; and for many curves, their table."""

from collections.abc import Callable
from dataclasses import replace

from shiny import reactive, render, ui

from basisfit.app.answers import Rival, Summary
from basisfit.app.choices import AUTOMATIC, FORMULA, NAMED
from basisfit.app.jobs import Job, State, needed
from basisfit.app.markup import folded, hint, listed, send_button, table_tag, tags
from basisfit.app.questions import Curve
from basisfit.app.steering import Steering
from basisfit.app.tab import Tab

CurveJob = Job[Curve, Summary]

# More curves take some seconds to draw together, so the page opens the first instead.
_MAX_CURVES_AT_FIRST_SIGHT = 12


def results_panel() -> ui.Tag:
    return tags.section(
        ui.output_ui("law_found"),
        ui.output_data_frame("curve_table"),
        ui.output_ui("estimates"),
        class_="results",
        aria_label="Results",
    )


def _law(summary: Summary, can_edit: bool) -> ui.TagList:
    formula = summary.form or summary.equation
    if formula and "=" not in formula.replace("<=", "").replace(">=", ""):
        formula = f"{summary.target} = {formula}"
    edit = send_button("Edit", "edit_formula", aria_label="Edit this formula")
    line = ui.div(tags.code(formula), edit if can_edit and summary.form else None, class_="formula")
    return ui.TagList(
        tags.h2(summary.title),
        line if formula else hint("It has no short formula. The figure shows what it does."),
        hint(" ".join(summary.meanings)) if summary.meanings else None,
    )


def _rival(position: int, rival: Rival) -> ui.Tag:
    name = ui.div(rival.title) if rival.title else None
    button = send_button((name, tags.code(rival.form)), "rival", str(position), class_="rival")
    verdict = "yes" if rival.is_tied else "no"
    return tags.tr(
        tags.th(button, scope="row"), *map(tags.td, (rival.weight, rival.error, verdict))
    )


def _rivals(summary: Summary) -> ui.Tag | None:
    if not summary.rivals:
        return None
    headings = ("click one to fit it", "weight", "held-out RMSE", "tied")
    head = tags.thead(tags.tr(*(tags.th(each, scope="col") for each in headings)))
    body = tags.tbody(*(_rival(*each) for each in enumerate(summary.rivals)))
    tied = sum(rival.is_tied for rival in summary.rivals)
    title = f"Other laws ({tied} tied)" if tied else "Other laws"
    table = ui.div(tags.table(head, body), class_="numbers")
    return folded(title, table, hint(summary.rivals_remark), data_keep="rivals")


def _cautions(tab: Tab, summary: Summary) -> ui.Tag | None:
    """Return the warnings. They stand above the tables, which may fill the screen."""
    box = listed(tab.spelled(summary.cautions), "cautions")
    if box is not None:
        box.attrs.update(tabindex="0", aria_label="Warnings")
    return box


def _estimates(tab: Tab, summary: Summary) -> ui.TagList:
    details = [tag for tag in map(table_tag, summary.details) if tag]
    notes = listed(tab.spelled(summary.notes))
    return ui.TagList(
        *map(table_tag, summary.estimates),
        hint(summary.quality),
        _rivals(summary),
        folded("Statistics", *details, data_keep="statistics") if details else None,
        folded(f"Notes ({len(summary.notes)})", notes, data_keep="notes") if notes else None,
    )


def _keep_sort(table: render.data_frame, summary_now: Callable[[], Summary | None]) -> None:
    """Sort the table of a new fit as the last one was. Shiny draws each table unsorted."""
    # Whether each sorted column descends. They go by name, since another law has other columns.
    descends: dict[str, bool] = {}
    is_new = False

    @reactive.effect
    @reactive.event(summary_now)
    def _expect_new_table() -> None:
        nonlocal is_new
        is_new = True

    @reactive.effect
    @reactive.event(table.sort)
    async def _follow_sort() -> None:
        nonlocal descends, is_new
        names = list(table.data().columns)
        if is_new and not table.sort():
            descends = {name: descends[name] for name in descends if name in names}
            await table.update_sort(
                [{"col": names.index(name), "desc": descends[name]} for name in descends]
            )
        else:
            descends = {names[each["col"]]: each["desc"] for each in table.sort()}
        is_new = False


def run_results(tab: Tab, steering: Steering, is_reading: Callable[[], bool]) -> CurveJob:
    """Return the job that describes whichever of many curves is open."""
    input, fit, choices = tab.input, steering.fit, steering.choices
    # The curve that the user opened. An empty text is all together, and None is no choice yet.
    wanted: reactive.Value[str | None] = reactive.value(None)

    def opened_curve() -> Curve | None:
        question, summary = fit.question(), fit.answer()
        if question is None or summary is None or wanted() == "":
            return None
        names = summary.curve_names
        if (name := wanted()) in names:
            return Curve(question, str(name))
        return Curve(question, names[0]) if len(names) > _MAX_CURVES_AT_FIRST_SIGHT else None

    opened: CurveJob = Job(tab, opened_curve, "Opening")

    @tab.kept_current
    @render.ui
    def fit_problem() -> ui.Tag | None:
        again = send_button("Fit again", "fit_again")
        if refusal := fit.refusal():
            return tab.problem(refusal, again if refusal.message.code == "worker-lost" else None)
        if fit.outcome() is State.CANCELLED:
            return ui.div(ui.p("The fit was cancelled."), again, class_="prompt")
        missing = choices().missing() if steering.table() else None
        if steering.read() and not steering.table() and not is_reading():
            missing = "The table has not been read. See why under Data."
        return ui.div(ui.p(missing), class_="prompt") if missing else None

    @tab.kept_current
    @render.ui
    def law_found() -> ui.TagList:
        if fit.is_working():
            is_search = choices().law == AUTOMATIC
            text = "Looking for the law…" if is_search else "Fitting…"
            return ui.TagList(ui.p(text, class_="waiting"))
        summary = needed(fit.answer())
        return ui.TagList(_law(summary, can_edit=choices().law != FORMULA), _cautions(tab, summary))

    @tab.kept_current
    @render.data_frame
    def curve_table() -> render.DataGrid | None:
        summary = fit.answer()
        if summary is None or summary.curves is None:
            return None
        return render.DataGrid(
            summary.curves, selection_mode="row", summary=False, width="100%", height=None
        )

    _keep_sort(curve_table, fit.answer)

    @tab.kept_current
    @render.ui
    def estimates() -> ui.TagList:
        summary = needed(fit.answer())
        question = opened.question()
        if question is None:
            invitation = hint("Click a heading to sort the curves, and a row to open one.")
            return ui.TagList(invitation if summary.curve_names else None, _estimates(tab, summary))
        back = send_button("Show all curves", "show_all")
        heading = ui.div(tags.h3(question.name), back, class_="opened")
        if refusal := opened.refusal():
            return ui.TagList(heading, tab.problem(refusal))
        curve = opened.answer()
        if curve is None:
            return ui.TagList(heading)
        return ui.TagList(heading, _cautions(tab, curve), _estimates(tab, curve))

    @reactive.effect
    @reactive.event(input.curve_table_cell_selection)
    def _open_curve() -> None:
        rows = input.curve_table_cell_selection().get("rows", ())
        summary = fit.answer()
        if summary and rows and rows[0] < len(summary.curve_names):
            wanted.set(summary.curve_names[rows[0]])

    @reactive.effect
    @reactive.event(input.show_all)
    async def _show_all() -> None:
        wanted.set("")
        await curve_table.update_cell_selection(None)

    @reactive.effect
    @reactive.event(steering.curve_names)
    def _forget_curve() -> None:
        if wanted() not in steering.curve_names():
            wanted.set(None)

    @reactive.effect
    @reactive.event(input.fit_again)
    def _fit_again() -> None:
        fit.start()

    @reactive.effect
    @reactive.event(input.edit_formula)
    def _edit_formula() -> None:
        summary = needed(fit.answer())
        choices.set(choices().with_found_form(summary.form, summary.noise))

    @reactive.effect
    @reactive.event(input.rival)
    def _take_rival() -> None:
        summary = needed(fit.answer())
        rival = summary.rivals[int(input.rival())]
        free = replace(choices(), fixed={}, shared=(), start="")
        if rival.law:
            choices.set(replace(free, law=NAMED + rival.law))
        else:
            choices.set(free.with_found_form(rival.form, summary.noise))

    return opened
