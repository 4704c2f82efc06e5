"""A box for each constant, to fix it at a value, and among many curves a tick to share it."""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

from shiny import reactive, render, ui

from basisfit.app.choices import NAMED, Choices
from basisfit.app.markup import hint, text_field
from basisfit.app.steering import Steering
from basisfit.app.tab import Tab


class _Boxes(NamedTuple):
    """One set of controls. Each set has its own `number`, so that none inherits an old value."""

    number: int
    names: tuple[str, ...]
    can_share: bool

    def name_of(self, kind: str, constant: str) -> str:
        return f"{kind}_{self.number}_{self.names.index(constant)}"


def _with_law_held(choices: Choices, steering: Steering) -> Choices:
    """Keep to the law that was found, since another would not have these constants."""
    summary = steering.last_summary
    if choices.has_constants or summary is None:
        return choices
    if summary.law:
        return replace(choices, law=NAMED + summary.law)
    return choices.with_found_form(summary.form, summary.noise)


def run_constants(tab: Tab, steering: Steering) -> None:
    choices = steering.choices
    numbers = count(1)
    boxes = reactive.value(_Boxes(0, (), can_share=False))
    # What the controls say: the fixed values, and the shared names.
    said: reactive.Value[tuple[dict[str, str], tuple[str, ...]]] = reactive.value(({}, ()))

    @reactive.effect
    def _renew_boxes() -> None:
        now = choices()
        names = tuple(dict.fromkeys([*steering.constants(), *now.fixed, *now.shared]))
        with reactive.isolate():
            are_alike = ({*names}, bool(now.split)) == ({*boxes().names}, boxes().can_share)
            if not are_alike or said() != (now.fixed, now.shared):
                said.set((now.fixed, now.shared))
                boxes.set(_Boxes(next(numbers), names, bool(now.split)))

    @reactive.effect
    def _read_boxes() -> None:
        own = boxes()
        texts = {name: tab.input[own.name_of("fix", name)]().strip() for name in own.names}
        fixed = {name: text for name, text in texts.items() if text}
        sharing = own.names if own.can_share else ()
        shared = tuple(name for name in sharing if tab.input[own.name_of("share", name)]())
        with reactive.isolate():
            if (fixed, {*shared}) != (said()[0], {*said()[1]}):
                said.set((fixed, shared))
                choices.set(
                    replace(_with_law_held(choices(), steering), fixed=fixed, shared=shared)
                )

    def row(own: _Boxes, name: str) -> ui.Tag:
        fixed, shared = said()
        label = (ui.span("Fix ", class_="visually-hidden"), name)
        box = text_field(own.name_of("fix", name), label, "fitted", fixed.get(name, ""))
        if not own.can_share:
            return ui.div(box, class_="constant")
        tick = ("Shared", ui.span(f" {name}", class_="visually-hidden"))
        return ui.div(
            box,
            ui.input_checkbox(own.name_of("share", name), tick, name in shared),
            class_="constant",
        )

    @tab.kept_current
    @render.ui
    @reactive.event(boxes)
    def constant_controls() -> ui.Tag:
        own = boxes()
        if not own.names:
            return hint("Only a law or a formula has constants to fix.")
        return ui.div(hint("Type a value to fix one."), *(row(own, name) for name in own.names))
