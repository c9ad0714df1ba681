"""The keeper's main loop. Its standard input is a socket, and it ends when Handrail closes that, or dies.

Each message on the socket carries three descriptors: a job's lifeline, and the pipes for its output and its errors. The
job arrives on the lifeline, and its result leaves by it. Each running job has a supervisor, forked from here.
"""

import contextlib
import os
import pickle
import select
import selectors
import signal
import socket
import sys
import traceback

from handrail.tools.keeper import overlays
from handrail.tools.keeper.job import Job, JobResult
from handrail.tools.keeper.supervisor import NOT_STARTED, signal_pipe, supervise


class _Server:
    def __init__(self) -> None:
        self._caches = overlays.Caches()
        self._selector = selectors.PollSelector()
        self._supervisors: set[socket.socket] = set()
        self._idle: socket.socket | None = None

    def serve(self) -> None:
        control = socket.socket(fileno=0)
        self._selector.register(control, selectors.EVENT_READ)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with contextlib.closing(self._caches) as caches:
            while True:
                ready = {key.fileobj for key, _ in self._selector.select(caches.seconds_to_unmount)}
                for supervisor in self._supervisors & ready:
                    self._take_back(supervisor)
                caches.unmount_idle()
                if control in ready:
                    if not (descriptors := socket.recv_fds(control, 1, 3)[1]):
                        return
                    self._start(descriptors)

    def _start(self, descriptors: list[int]) -> None:
        lifeline, _, errors = descriptors
        try:
            job = _receive_job(lifeline)
            if unmountable := self._caches.mount(job.caches):
                _reply(lifeline, JobResult(NOT_STARTED, unmountable))
                return
            supervisor, self._idle = self._idle or self._fork(descriptors), None
            self._caches.hold(supervisor.fileno(), job.caches)
            socket.send_fds(supervisor, [b"."], descriptors)
            supervisor.sendall(pickle.dumps(job))
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            with contextlib.suppress(OSError):
                os.write(errors, f"Handrail could not start the command: {error}\n".encode())
                _reply(lifeline, JobResult(NOT_STARTED))
        finally:
            _close(descriptors)

    def _take_back(self, supervisor: socket.socket) -> None:
        """Deal with a supervisor that has finished its job, or died. One is kept for the next job."""
        self._caches.release(supervisor.fileno())
        with contextlib.suppress(OSError):
            if supervisor.recv(1) and self._idle is None:
                self._idle = supervisor
                return
        self._idle = None if supervisor is self._idle else self._idle
        self._selector.unregister(supervisor)
        self._supervisors.remove(supervisor)
        supervisor.close()

    def _fork(self, unwanted: list[int]) -> socket.socket:
        ours, theirs = socket.socketpair()
        if os.fork():
            theirs.close()
            self._supervisors.add(ours)
            self._selector.register(ours, selectors.EVENT_READ)
            return ours
        try:
            _close([*(it.detach() for it in (ours, *self._supervisors)), *unwanted, *self._caches.locks])
            _be_supervisor(theirs)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)


def _be_supervisor(server: socket.socket) -> None:
    signals, nowhere = signal_pipe(), os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    while descriptors := socket.recv_fds(server, 1, 3)[1]:
        job = _receive_job(server.fileno())
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
        _close(descriptors)
        result = supervise(job, signals)
        os.chdir("/")
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        with contextlib.suppress(OSError):
            server.send(b".")
        with contextlib.suppress(OSError):
            _reply(0, result)
        os.dup2(nowhere, 0)
        # A signal that was meant for this command must not end the next.
        while select.select([signals], [], [], 0)[0]:
            os.read(signals, 512)


def _receive_job(descriptor: int) -> Job:
    with open(descriptor, "rb", closefd=False) as file:
        return Job(*pickle.load(file))


def _reply(lifeline: int, result: JobResult) -> None:
    with open(lifeline, "wb", closefd=False) as file:
        pickle.dump(result, file)


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def main() -> None:
    if "--mounts" in sys.argv:
        # If this fails, so does each mount, and the job's result says so.
        with contextlib.suppress(OSError):
            overlays.enter_namespaces()
    _Server().serve()
