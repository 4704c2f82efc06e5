"""What the panels of one browser tab share."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

from shiny import Inputs, Session, ui
from shiny.render.renderer import Renderer

from basisfit.app import markup
from basisfit.app.answers import Refusal
from basisfit.app.spelling import for_page
from basisfit.app.worker import Worker
from basisfit.messages import Spelling

Rendered = TypeVar("Rendered", bound=Renderer[Any])


@dataclass(frozen=True)
class Tab:
    """A tab's session and worker, and the `folder` that goes when the tab closes."""

    session: Session
    worker: Worker
    folder: Path
    as_flag: Spelling
    long_jobs: list[Any] = field(default_factory=list)

    @property
    def input(self) -> Inputs:
        return self.session.input

    def kept_current(self, renderer: Rendered) -> Rendered:
        """Update an output while its step is hidden too, or it would come back with old numbers."""
        return self.session.output(suspend_when_hidden=False)(renderer)

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.folder))

    def spelled(self, texts: list[str] | tuple[str, ...]) -> list[str]:
        """Return notes with their options named as the page's controls."""
        return [for_page(text, self.as_flag) for text in texts]

    def problem(self, refusal: Refusal, *more: Any) -> ui.Tag:
        return markup.problem(for_page(refusal.message, self.as_flag), *more)
