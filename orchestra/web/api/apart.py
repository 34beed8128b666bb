"""Runs long work in a process of its own. A thread would share the GIL with the pages, and could not be stopped."""

from __future__ import annotations

import asyncio
import multiprocessing
import multiprocessing.util
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from orchestra.cluster.ledger.store import Store, plain_errors
from orchestra.errors import ClusterError, InputError
from orchestra.local.launch import ProcessSettings
from orchestra.web.api.problems import Problem

T = TypeVar("T")
AT_ONCE = 4
PRELOADED = ["orchestra.web.api.jobs"]
LONGEST_TMPDIR = 70  # bytes; a socket's path may have 103, and the fork server's adds 32 to this


class Apart:
    """No process is started until there is work."""

    def __init__(self, settings: ProcessSettings) -> None:
        self._settings = settings
        self._turns = asyncio.Semaphore(AT_ONCE)
        can_listen = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TMPDIR
        self._context: Any = multiprocessing.get_context("forkserver" if can_listen else "spawn")
        self._context.set_forkserver_preload(PRELOADED)
        self._folder: Path | None = None

    @property
    def folder(self) -> Path:
        """For uploads and exports. The fork server's socket is here too, so `close` has one folder to remove."""
        self._folder = self._folder or Path(multiprocessing.util.get_temp_dir())
        return self._folder

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(store, *arguments)`. Cancelling this kills the process."""
        async with self._turns:
            ours, theirs = self._context.Pipe(duplex=False)
            process = self._context.Process(target=_work, args=(theirs, self._settings, work, arguments))
            with theirs:
                starting = asyncio.ensure_future(asyncio.to_thread(process.start))
                try:
                    await asyncio.shield(starting)
                except asyncio.CancelledError:
                    await starting
                    process.kill()
                    raise
            try:
                outcome: T | Exception = await asyncio.to_thread(_outcome, process, ours)
            except asyncio.CancelledError:
                process.kill()
                raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _outcome(process: BaseProcess, pipe: Connection) -> Any:
    with pipe:
        try:
            return pipe.recv()
        except (EOFError, OSError):
            return Problem(500, None, "the process for this request failed; the server's log may say why")
        finally:
            process.join()


def _work(pipe: Connection, settings: ProcessSettings, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    os.nice(5)
    settings.configure_logging()
    try:
        with plain_errors():
            pipe.send(work(Store(settings.redis_url, on_outage=_give_up), *arguments))
    except (Problem, ClusterError) as error:
        pipe.send(error)
    except InputError as error:
        pipe.send(InputError(str(error)))  # a subclass may not pickle


def _end_with_the_server() -> None:
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(1)


def _give_up() -> NoReturn:
    raise ClusterError("Redis does not answer")
