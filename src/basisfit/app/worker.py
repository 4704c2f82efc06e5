"""The process that does one tab's work.

A process, unlike a thread, can be stopped in the middle of a fit, and has Matplotlib's settings to
itself. So a long fit can be cancelled, and it never holds up another tab.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection
from typing import Any

from basisfit.app.questions import Question
from basisfit.errors import RunError, Tell

# Work that nobody waits for any more may go on for so long, as a new process takes about as long
# to load the libraries.
_SECONDS_TO_FINISH = 2


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _work(pipe: Connection) -> None:
    """Say when the libraries are loaded, and then answer each question. A text is progress."""
    # Ctrl-C reaches every process of the terminal, but it is the server that ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from basisfit.app.bench.answering import answer, warm_up

    sending = threading.Lock()

    def send(message: Any) -> None:
        with sending:
            pipe.send(message)

    warm_up()
    try:
        send(None)
        while True:
            send(answer(pipe.recv(), send))
    except (EOFError, ConnectionError):
        return


class Worker:
    """Answers one question at a time, in a process that is replaced if it has to be stopped."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._is_closed = False
        self._start()

    def _start(self) -> None:
        # A forked process would inherit locks that the server's threads hold.
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_work, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()
        self._is_ready = False
        self._is_killed = False
        self._deadline: asyncio.TimerHandle | None = None

    def _kill(self) -> None:
        self._is_killed = True
        self._process.kill()

    def _exchange(self, question: Question | None, tell: Tell) -> Any:
        """Send any question, and wait for the next message that is no progress."""
        try:
            if question is not None:
                self._pipe.send(question)
            while isinstance(message := self._pipe.recv(), str):
                tell(message)
        except (EOFError, OSError):
            raise RunError(
                "The process that does the work has ended, perhaps for lack of memory. Try again, "
                "or with fewer rows.",
                code="worker-lost",
            ) from None
        self._is_ready = True
        return message

    async def _take_turn(self, question: Question, tell: Tell) -> Any:
        """Ask the question, or return None once a new process is ready for it."""
        await self._turn.acquire()
        asked = question if self._is_ready else None
        exchange = asyncio.ensure_future(asyncio.to_thread(self._exchange, asked, tell))
        exchange.add_done_callback(self._end_turn)
        try:
            # The pipe must be read to its answer, or the next question would get that.
            return await asyncio.shield(exchange)
        except asyncio.CancelledError:
            if asked is not None and not exchange.done():
                loop = asyncio.get_running_loop()
                self._deadline = loop.call_later(_SECONDS_TO_FINISH, self._kill)
            raise

    def _end_turn(self, exchange: asyncio.Future[Any]) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
        is_lost = exchange.cancelled() or exchange.exception() is not None or self._is_killed
        if is_lost and not self._is_closed:
            self._kill()
            self._start()
        self._turn.release()

    async def ask(self, question: Question, tell: Tell) -> Any:
        """Return the answer. If this is cancelled, so is the work."""
        answer = None
        while answer is None:
            answer = await self._take_turn(question, tell)
        return answer

    def close(self) -> None:
        self._is_closed = True
        self._kill()


class Workers:
    """A worker for each open tab. One is kept when its tab closes, so that a reload is quick."""

    def __init__(self) -> None:
        self._spare: Worker | None = Worker()
        self._in_use: set[Worker] = set()

    def take(self) -> Worker:
        worker = self._spare or Worker()
        self._spare = None
        self._in_use.add(worker)
        return worker

    def give_back(self, worker: Worker) -> None:
        self._in_use.discard(worker)
        if self._spare is None:
            self._spare = worker
        else:
            worker.close()

    def close(self) -> None:
        for worker in filter(None, [self._spare, *self._in_use]):
            worker.close()
