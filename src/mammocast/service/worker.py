"""The process that holds the models. If a study crashes or hangs it, only that study suffers."""

import multiprocessing
import os
import signal
import threading
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from mammocast.errors import MammocastError, on_the_command_line
from mammocast.models.card import ModelCard
from mammocast.scoring.scorer import Scored
from mammocast.workflows.studies import ModelChoice

_LONGEST_SECONDS = 3600


class WorkerError(Exception):
    """A fault of ours or of the machine. Another attempt may succeed."""


class Worker:
    def __init__(self, models: ModelChoice) -> None:
        self._models, self._lock = models, threading.Lock()
        self.cards: tuple[ModelCard, ...] = self._start()

    def run(self, function: Callable[..., Scored], *arguments: object) -> Scored:
        """`function(scorer, *arguments)`, one call at a time. Its `MammocastError` is raised here."""
        with self._lock:
            if not self._process.is_alive():
                try:
                    self.cards = self._start()
                except MammocastError as error:
                    raise WorkerError(f"the models could not be loaded again: {error}") from None
            return self._answer((function, arguments))

    def stop(self) -> None:
        self._process.kill()
        self._process.join()

    def _start(self) -> Any:
        spawning = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawning.Pipe()
        self._process = spawning.Process(target=_work, args=(theirs, self._models), daemon=True)
        self._process.start()
        theirs.close()
        return self._answer(None)

    def _answer(self, question: object) -> Any:
        try:
            if question:
                self._pipe.send(question)
            if not self._pipe.poll(_LONGEST_SECONDS):
                self.stop()
                raise WorkerError(f"scoring took over {_LONGEST_SECONDS:,} s")
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self.stop()
            raise WorkerError(f"the scoring process ended with status {self._process.exitcode}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _work(pipe: Connection, models: ModelChoice) -> None:
    """It writes no file, so it can be killed at any moment."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module="pydicom")  # they quote the value, which may be a name
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with on_the_command_line():
            scorer = models.load()
    except MammocastError as error:
        pipe.send(error)
        return
    pipe.send(scorer.cards)
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(function(scorer, *arguments))
        except MammocastError as error:
            pipe.send(error)
        except Exception as error:  # its message may quote a header, so only its place is told
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send(WorkerError(f"{type(error).__name__} in {place.name}, line {place.lineno}"))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
