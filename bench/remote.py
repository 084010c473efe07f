"""An object that lives in a process of its own, and is frozen except while it is being called.

Thread pools spin for a while after a run, which would take cores from the next engine. Stopping
the process rules that out without changing any engine's settings.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from bench.models import CHECKOUT

T = TypeVar("T")
P = ParamSpec("P")
R = TypeVar("R")


class RemoteError(Exception):
    """The process ended without answering. Its traceback, if any, is on stderr."""


class Remote(Generic[T]):
    """Holds `create()`. Functions, arguments and results must be picklable."""

    def __init__(self, label: str, create: Callable[[], T]) -> None:
        self._label = label
        self._create = create

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=CHECKOUT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # The kernel hangs up an orphaned group that has a stopped member. With a group of
            # its own, that ends this process if the parent is killed, and at no other time.
            process_group=0,
        )
        try:
            self._exchange(self._create)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.communicate()

    def call(self, method: Callable[Concatenate[T, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._exchange((method, args, kwargs))
        return result

    def _exchange(self, request: object) -> Any:
        process = self._process
        assert process.stdin
        assert process.stdout
        process.send_signal(signal.SIGCONT)
        try:
            _send(request, process.stdin)
            reply = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise RemoteError(f"{self._label} ended with status {process.wait()}") from None
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply


def _send(message: object, stream: IO[bytes]) -> None:
    # Protocol 5 streams an array straight from its buffer, so a reply adds nothing to peak memory.
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _serve() -> None:
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A library that prints must not reply.

    held = pickle.load(requests)()
    _send(None, replies)
    while requests.peek(1):
        method, args, kwargs = pickle.load(requests)
        _send(method(held, *args, **kwargs), replies)


if __name__ == "__main__":
    _serve()
