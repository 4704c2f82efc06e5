"""Keeping an answer together with its question, so that a page never shows a stale one."""

import time
from collections.abc import Callable
from enum import Enum
from typing import Any, Generic, TypeVar, cast

from shiny import reactive, req

from basisfit.app.answers import Refusal
from basisfit.app.questions import Question
from basisfit.app.tab import Tab
from basisfit.errors import RunError

Asked = TypeVar("Asked", bound=Question)
Answer = TypeVar("Answer")


def needed(value: Answer | None) -> Answer:
    """Return a value, or without one end an effect quietly or leave an output empty."""
    req(value is not None)
    return cast(Answer, value)


class State(Enum):
    """Why there is neither an answer nor a refusal."""

    UNASKED = "unasked"
    WORKING = "working"
    CANCELLED = "cancelled"


class Job(Generic[Asked, Answer]):
    """Asks a tab's worker whatever a reactive function returns, and drops the question before it.

    With a word for what it is `doing`, the page shows its progress and can cancel it.
    """

    def __init__(self, tab: Tab, question_now: Callable[[], Asked | None], doing: str = "") -> None:
        self.doing = doing
        if doing:
            tab.long_jobs.append(self)
        self.question: reactive.Value[Asked | None] = reactive.value(None)
        self.outcome: reactive.Value[Answer | Refusal | State] = reactive.value(State.UNASKED)
        self.progress = ""
        self._started = time.monotonic()

        @reactive.extended_task
        async def task(question: Asked) -> tuple[Asked, Any]:
            try:
                return question, await tab.worker.ask(question, self._tell)
            except RunError as error:
                return question, Refusal(error.message)

        self._task = task
        tab.session.on_ended(task.cancel)

        # These run before any output, which so sees a question and its outcome change together.
        @reactive.effect(priority=2)
        def _follow() -> None:
            question = question_now()
            with reactive.isolate():
                if question != self.question():
                    self.question.set(question)
                    self.start()

        @reactive.effect(priority=1)
        def _receive() -> None:
            if task.status() != "success":
                return
            with reactive.isolate():
                question, outcome = task.value()
                if question == self.question() and self.outcome() is State.WORKING:
                    self.outcome.set(outcome)

    def _tell(self, text: str) -> None:
        self.progress = text

    def start(self) -> None:
        """Ask the present question anew."""
        self._task.cancel()
        question = self.question()
        self.outcome.set(State.UNASKED if question is None else State.WORKING)
        self.progress = ""
        self._started = time.monotonic()
        if question is not None:
            self._task.invoke(question)

    def cancel(self) -> None:
        if self.outcome() is State.WORKING:
            self._task.cancel()
            self.outcome.set(State.CANCELLED)

    @property
    def seconds(self) -> float:
        """How long ago the question was asked."""
        return time.monotonic() - self._started

    def is_working(self) -> bool:
        return self.outcome() is State.WORKING

    def answer(self) -> Answer | None:
        """Return the answer to the present question, if it has come."""
        outcome = self.outcome()
        return None if isinstance(outcome, State | Refusal) else outcome

    def refusal(self) -> Refusal | None:
        outcome = self.outcome()
        return outcome if isinstance(outcome, Refusal) else None
