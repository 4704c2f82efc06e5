"""Which trial each lane takes next. A lane is whatever runs one trial at a time."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable

from basisfit.study.records import Record, Trial

Keep = Callable[[Record], None]
Tell = Callable[[str], None]
_Repeat = tuple[int, int]


class Backlog:
    """Trials of a repeat share their rows and a costly pilot, so a lane keeps to one repeat.

    When no repeat is left untouched, a lane joins the one with the most trials to go.
    """

    def __init__(self, trials: Iterable[Trial]) -> None:
        self._waiting: dict[_Repeat, deque[Trial]] = {}
        self._current: dict[Hashable, _Repeat] = {}
        self._lock = threading.Lock()
        for trial in trials:
            self._queue_of(trial).append(trial)

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._waiting.values()))

    def _queue_of(self, trial: Trial) -> deque[Trial]:
        return self._waiting.setdefault((trial.target, trial.repeat), deque())

    def _next_repeat(self) -> _Repeat:
        claimed = set(self._current.values())
        untouched = next((repeat for repeat in self._waiting if repeat not in claimed), None)
        return untouched or max(self._waiting, key=lambda repeat: len(self._waiting[repeat]))

    def take(self, lane: Hashable) -> Trial | None:
        with self._lock:
            if not self._waiting:
                return None
            if self._current.get(lane) not in self._waiting:
                self._current[lane] = self._next_repeat()
            queue = self._waiting[self._current[lane]]
            trial = queue.popleft()
            if not queue:
                del self._waiting[self._current[lane]]
            return trial

    def give_back(self, lane: Hashable, trial: Trial) -> None:
        """The lane was lost, and with it this trial."""
        with self._lock:
            self._current.pop(lane, None)
            self._queue_of(trial).appendleft(trial)
