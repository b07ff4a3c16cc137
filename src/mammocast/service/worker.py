"""The process that holds the models. A study that crashes or hangs it cannot take the service down."""

import itertools
import multiprocessing
import os
import signal
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError, on_the_command_line
from mammocast.models.card import ModelCard
from mammocast.scoring.cohort_run import exams_at_once
from mammocast.workflows.studies import ModelChoice

_LONGEST_SECONDS = 3600
# The callers limit how much runs at once. This only has to be more than they ask for.
_MAX_THREADS = 1024
_READY = 0


class WorkerError(Exception):
    """A fault of ours or of the machine. Another attempt may succeed."""


class NoModelsError(WorkerError):
    """The scoring process could not be started again."""


class StoppedError(WorkerError):
    """The service is stopping."""


class Worker:
    """Runs many calls at once, in threads that share one copy of the models, as `predict` does.

    Attributes:
        cards: The models' cards.
        uses_priors: Whether a model looks at the patient's earlier exams.
        capacity: How many exams at once keep the cores busy.
    """

    cards: tuple[ModelCard, ...]
    uses_priors: bool
    capacity: int

    def __init__(self, models: ModelChoice, temporary_folder: Path) -> None:
        self._models, self._temporary_folder = models, temporary_folder
        self._starting, self._is_stopped = threading.Lock(), False
        self._turnstile, self._running, self._running_count = threading.Lock(), threading.Condition(), 0
        self._process = self._start()

    def run[T](self, function: Callable[..., T], *arguments: object, alone: bool = False) -> T:
        """Return `function(scorer, *arguments)`, or raise its `MammocastError` or a `WorkerError`."""
        with self._turn(alone):
            try:
                return self._live_process().call(function, arguments)
            except WorkerError:
                if self._is_stopped:
                    raise StoppedError("the service is stopping") from None
                raise

    def stop(self) -> None:
        self._is_stopped = True
        self._process.kill()

    @contextmanager
    def _turn(self, alone: bool) -> Iterator[None]:
        with self._turnstile, self._running:
            if alone:
                self._running.wait_for(lambda: not self._running_count)
                yield
                return
            self._running_count += 1
        try:
            yield
        finally:
            with self._running:
                self._running_count -= 1
                self._running.notify_all()

    def _live_process(self) -> _Process:
        with self._starting:
            if self._process.has_ended and not self._is_stopped:
                try:
                    self._process = self._start()
                except (MammocastError, WorkerError) as error:
                    raise NoModelsError(f"the models could not be loaded again: {error}") from None
            return self._process

    def _start(self) -> _Process:
        process = _Process(self._models, self._temporary_folder)
        self.cards, self.uses_priors, self.capacity = process.answer(process.ready)
        return process


class _Process:
    """One life of the scoring process. Calls and their answers are matched by number."""

    def __init__(self, models: ModelChoice, temporary_folder: Path) -> None:
        spawning = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawning.Pipe()
        self._process = spawning.Process(target=_work, args=(theirs, models, temporary_folder), daemon=True)
        self._process.start()
        theirs.close()
        self.ready: Future[Any] = Future()
        self.has_ended = False
        self._awaited, self._numbers = {_READY: self.ready}, itertools.count(_READY + 1)
        self._sending = threading.Lock()
        threading.Thread(target=self._read_answers, daemon=True).start()

    def call[T](self, function: Callable[..., T], arguments: tuple[object, ...]) -> T:
        future: Future[T] = Future()
        with self._sending:
            if self.has_ended:
                raise self._ending()
            self._awaited[number := next(self._numbers)] = future
            with suppress(OSError):  # the thread that reads will notice
                self._pipe.send((number, function, arguments))
        return self.answer(future)

    def answer[T](self, future: Future[T]) -> T:
        try:
            return future.result(_LONGEST_SECONDS)
        except TimeoutError:
            self.kill()
            raise WorkerError(f"scoring took over {_LONGEST_SECONDS:,} s") from None

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    def _ending(self) -> WorkerError:
        return WorkerError(f"the scoring process ended with status {self._process.exitcode}")

    def _read_answers(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                number, answer = self._pipe.recv()
                future = self._awaited.pop(number)
                future.set_exception(answer) if isinstance(answer, Exception) else future.set_result(answer)
        self.kill()
        with self._sending:
            self.has_ended = True
            self._pipe.close()
        for future in self._awaited.values():
            future.set_exception(self._ending())


def _work(pipe: Connection, models: ModelChoice, temporary_folder: Path) -> None:
    """Run the scoring process. It keeps nothing on disk, so it can be killed at any moment."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module="pydicom")  # they quote the value, which may be a name
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with on_the_command_line():
            scorer = models.load()
    except MammocastError as error:
        return pipe.send((_READY, error))
    tempfile.tempdir, sending = str(temporary_folder), threading.Lock()
    pipe.send((_READY, (scorer.cards, scorer.uses_priors, exams_at_once())))

    def answer(number: int, function: Callable[..., object], arguments: tuple[object, ...]) -> None:
        try:
            outcome = function(scorer, *arguments)
        except MammocastError as error:
            outcome = error
        except Exception as error:  # its message may quote a header, so only its place is told
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = WorkerError(f"{type(error).__name__} in {place.name}, line {place.lineno}")
        with sending:
            pipe.send((number, outcome))

    with on_the_command_line(), ThreadPoolExecutor(_MAX_THREADS) as threads, suppress(EOFError):
        while True:
            threads.submit(answer, *pipe.recv())


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
