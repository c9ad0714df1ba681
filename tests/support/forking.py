"""The `handrail` command as a process of its own, forked from one that has done the imports.

Those are most of a short command's time. The tests of the installed command, the piped chat, the hooks and MCP's
stdio start a new interpreter instead.
"""

import contextlib
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(["tests.support.preloaded"])
# Starting one process polls all the others, and an exit status can be read only once.
_polling = threading.Lock()


def start_fork_server():
    from multiprocessing import forkserver

    with contextlib.chdir(Path(__file__).parents[2]):
        forkserver.ensure_running()


def _command(arguments, folder, env, pipes, prepare):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    for number, pipe in enumerate(pipes, 1):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    sys.stdout, sys.stderr = (open(number, "w", buffering, closefd=False) for number, buffering in ((1, -1), (2, 1)))  # noqa: SIM115
    sys.argv = ["handrail", *arguments]
    # Python does not catch Ctrl-C if the tests were started with it ignored, as in a shell's background.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if prepare:
        prepare()
    from handrail_server.entry import main
    from tests.support.preloaded import renew_consoles

    renew_consoles()
    main()


class Forked:
    """As much of `subprocess.Popen` as the tests use. `prepare` runs in the child, before the command."""

    def __init__(self, arguments, folder, env, prepare=None):
        self.args = [os.fspath(argument) for argument in arguments]
        readers, writers = zip(*(_server.Pipe(duplex=False) for _ in range(2)), strict=True)
        self._process = _server.Process(target=_command, args=(self.args, folder, dict(env), writers, prepare))
        with _polling:
            self._process.start()
        self.pid = self._process.pid
        self.stdout, self.stderr = (open(os.dup(it.fileno()), encoding="utf-8") for it in readers)  # noqa: SIM115
        for end in (*readers, *writers):
            end.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdout.close()
        self.stderr.close()
        self.wait()

    def poll(self):
        with _polling:
            return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        if self.poll() is None and not multiprocessing.connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def communicate(self, timeout=None):
        with ThreadPoolExecutor() as pool:
            texts = [pool.submit(stream.read) for stream in (self.stdout, self.stderr)]
            try:
                self.wait(timeout)
            finally:
                self.kill()
        with self:
            return tuple(text.result() for text in texts)

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
