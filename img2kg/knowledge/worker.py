"""Users' queries, in a process of their own.

Oxigraph cannot be interrupted. A long query can overflow its stack, and a short one can take it
years to plan or to answer. Here that ends only the worker, and the caller gets an error.
"""

import faulthandler
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import Answer
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.nesting import check_triple_terms
from img2kg.knowledge.sparql import check_plan, syntax_error
from img2kg.processes import python_command, python_environment

PLANNING_SECONDS = 5.0
MAX_MEMORY = 4 * 10**9  # bytes. Only Linux enforces it
MAX_ANSWER = 10**9  # bytes
_STACK = 200 * 2**20  # enough for a sum that fills the longest query

# Each has one row on each line.
_ROWS, _TRIPLES = ox.QueryResultsFormat.TSV, ox.RdfFormat.N_TRIPLES


class TooSlow(Img2kgError):
    """The query ran past its time."""


class QueryJob(NamedTuple):
    query: str
    graphs: dict[str, Any]  # Oxigraph's `default_graph` and `named_graphs`
    allow_service: bool
    timeout: float | None
    most_rows: int | None


class Worker:
    """A process that calls `open_store` once, and then answers one query at a time."""

    def __init__(self, open_store: Callable[[], ox.Store]) -> None:
        self._process = subprocess.Popen(
            python_command("-c", f"from {__name__} import main; main()"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=python_environment(),
        )
        self._stop = weakref.finalize(self, _stop, self._process)
        self._call(None, _open, open_store, MAX_MEMORY)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def answer(self, job: QueryJob) -> Answer:
        try:
            self._call(PLANNING_SECONDS, check_plan, job.query, job.allow_service)
        except TooSlow:
            raise Img2kgError(
                f"the query is too complex to plan in the limit of {PLANNING_SECONDS:g} seconds: "
                "use fewer patterns, and VALUES for a long list of choices"
            ) from None
        gives_triples, text = self._call(job.timeout, _evaluate, job)
        try:
            if not gives_triples:
                return Answer.of(ox.parse_query_results(text, _ROWS))
            check_triple_terms(text)
            return Answer.of(quad.triple for quad in ox.parse(text, _TRIPLES))
        except (SyntaxError, MemoryError) as error:  # a term past the limits of Oxigraph's parsers
            raise Img2kgError(f"the answer cannot be read: {str(error)[:200]}") from error

    def _call(self, seconds: float | None, function: Callable[..., Any], *arguments: Any) -> Any:
        """What the function returns or raises in the worker, which dies after `seconds`."""
        assert self._process.stdin and self._process.stdout
        start = time.monotonic()
        try:
            pickle.dump((seconds, function, arguments), self._process.stdin)
            self._process.stdin.flush()
            result = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._stop()
            if function is _open:
                raise Img2kgError(f"cannot open the graph in a new {sys.executable}") from None
            raise _cause_of_death(seconds, time.monotonic() - start) from None
        except BaseException:  # such as Ctrl-C
            self._stop()
            raise
        if isinstance(result, Img2kgError):
            raise result
        return result


def _cause_of_death(allowed: float | None, taken: float) -> Img2kgError:
    if allowed is not None and taken >= allowed:
        return TooSlow(f"the query was stopped after {allowed:g} seconds: --timeout allows more")
    return Img2kgError(
        f"the query is too large to answer in the limit of {MAX_MEMORY / 1e9:g} GB of memory"
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # closes the pipes, and waits
        process.kill()


# The rest runs in the worker.

_store = ox.Store()


def _open(open_store: Callable[[], ox.Store], memory: int) -> None:
    global _store
    _store = open_store()
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # the user's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


def _evaluate(job: QueryJob) -> tuple[bool, bytes]:
    """Whether the answer is triples, and its text."""
    text = _LimitedText(job.most_rows)
    try:
        result = _store.query(job.query, prefixes=PREFIXES, **job.graphs)
        if isinstance(result, ox.QueryTriples):
            result.serialize(text, _TRIPLES)
        else:
            text.rows -= 1  # the heading
            result.serialize(text, _ROWS)
    except SyntaxError as error:
        raise syntax_error(job.query, error) from error
    return isinstance(result, ox.QueryTriples), text.getvalue()


class _LimitedText(io.BytesIO):
    def __init__(self, most_rows: int | None) -> None:
        self.most_rows = most_rows
        self.rows = 0

    def write(self, data: Any) -> int:
        self.rows += data.count(b"\n")
        if self.most_rows is not None and self.rows > self.most_rows:
            raise Img2kgError(f"the answer has over {self.most_rows:,} rows: add a LIMIT")
        if self.tell() > MAX_ANSWER:
            raise Img2kgError(f"the answer is over {MAX_ANSWER / 1e9:g} GB: add a LIMIT")
        return super().write(data)


def _serve() -> None:
    """Run the caller's functions until it closes the pipe."""
    while True:
        try:
            seconds, function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        if seconds is not None:  # this timer works even while Oxigraph holds the GIL
            faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            result = function(*arguments)
        except Img2kgError as error:
            result = error
        except MemoryError:
            return
        except BaseException as error:  # a panic in Oxigraph is no Exception
            result = Img2kgError(f"the query failed: {error}")
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    usual = threading.stack_size(_STACK)
    caller, serving = os.getppid(), threading.Thread(target=_serve)
    serving.start()
    threading.stack_size(usual)
    while serving.is_alive() and os.getppid() == caller:  # a killed caller leaves no query running
        serving.join(1)
    os._exit(0)
