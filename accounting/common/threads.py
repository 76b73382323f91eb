"""Threads that let one batch be parsed while a second is compared and the database writes a third."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

# About a batch and a half. More would only take memory.
_MOST_WAITING = 4
T = TypeVar("T")


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Make the next item while the caller has the last."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


class Pipeline:
    """A thread that runs the database's statements.

    Writes keep their order. A read overtakes those of other tables, which then keep the database busy.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._waiting: list[tuple[str, Callable[[], object], Future[Any]]] = []
        self._lock = threading.Lock()
        self._writes: deque[Future[object]] = deque()
        self._failure: BaseException | None = None

    def write(self, table: str, statement: Callable[[], object]) -> None:
        self.wait(leaving=_MOST_WAITING)
        self._writes.append(self._add(table, statement, overtakes=False))

    def read(self, table: str, statement: Callable[[], T]) -> T:
        return self._add(table, statement, overtakes=True).result()

    def wait(self, *, leaving: int = 0) -> None:
        while len(self._writes) > leaving:
            self._writes.popleft().result()

    def close(self, *, abandon: bool) -> None:
        self._thread.shutdown(cancel_futures=abandon)
        if not abandon:
            self.wait()

    def _add(self, table: str, statement: Callable[[], T], *, overtakes: bool) -> Future[T]:
        result: Future[T] = Future()
        with self._lock:
            at = len(self._waiting)
            while overtakes and at and self._waiting[at - 1][0] != table:
                at -= 1
            self._waiting.insert(at, (table, statement, result))
        self._thread.submit(self._run_next)
        return result

    def _run_next(self) -> None:
        with self._lock:
            _, statement, result = self._waiting.pop(0)
        # After a failure the transaction may be gone, and a further write would commit by itself.
        if self._failure is None:
            try:
                result.set_result(statement())
            except BaseException as error:
                self._failure = error
        if self._failure is not None:
            result.set_exception(self._failure)
