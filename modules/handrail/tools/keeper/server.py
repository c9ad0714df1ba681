"""The keeper's main loop. Its standard input is a socket, and it ends when Handrail closes that, or dies.

Each message on the socket carries three descriptors: a job's lifeline, and the pipes for its output and its errors. The
job arrives on the lifeline, and its result leaves by it. A supervisor is forked ahead of time, and waits for the next.
"""

import contextlib
import os
import pickle
import select
import socket
import sys
import traceback

from handrail.tools.keeper import overlays
from handrail.tools.keeper.job import Job, Result
from handrail.tools.keeper.supervisor import NOT_STARTED, signal_pipe, supervise


class _Server:
    def __init__(self) -> None:
        self._caches = overlays.Caches()
        self._spare: tuple[int, socket.socket] | None = None

    def serve(self) -> None:
        control, signals = socket.socket(fileno=0), signal_pipe()
        with contextlib.closing(self._caches) as caches:
            while True:
                if signals in (ready := select.select([0, signals], [], [], caches.seconds_to_unmount)[0]):
                    os.read(signals, 512)
                self._reap()
                caches.unmount_idle()
                if 0 in ready:
                    if not (descriptors := socket.recv_fds(control, 1, 3)[1]):
                        return
                    self._take(descriptors)
                    with contextlib.suppress(OSError):
                        self._spare = self._spare or self._fork([])

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while supervisor := os.waitpid(-1, os.WNOHANG)[0]:
                self._caches.release(supervisor)
                if self._spare and self._spare[0] == supervisor:
                    self._spare = None

    def _take(self, descriptors: list[int]) -> None:
        lifeline, _, errors = descriptors
        try:
            job = _receive_job(lifeline)
            if unmountable := self._caches.mount(job.caches):
                _reply(lifeline, Result(NOT_STARTED, unmountable))
                return
            (supervisor, channel), self._spare = self._spare or self._fork(descriptors), None
            with channel:
                socket.send_fds(channel, [b"."], descriptors)
                channel.sendall(pickle.dumps(job))
            self._caches.hold(supervisor, job.caches)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            with contextlib.suppress(OSError):
                os.write(errors, f"Handrail could not start the command: {error}\n".encode())
                _reply(lifeline, Result(NOT_STARTED))
        finally:
            _close(descriptors)

    def _fork(self, unwanted: list[int]) -> tuple[int, socket.socket]:
        ours, theirs = socket.socketpair()
        if supervisor := os.fork():
            theirs.close()
            return supervisor, ours
        try:
            _close([ours.detach(), *unwanted, *self._caches.locks])
            _be_supervisor(theirs)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)


def _be_supervisor(channel: socket.socket) -> None:
    os.dup2(1, 0)  # It must not keep the server's socket open.
    signals = signal_pipe()
    if descriptors := socket.recv_fds(channel, 1, 3)[1]:
        job = _receive_job(channel.fileno())
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
        _close(descriptors)
        result = supervise(job, signals)
        _close([1, 2])
        with contextlib.suppress(OSError):
            _reply(0, result)


def _receive_job(descriptor: int) -> Job:
    with open(descriptor, "rb", closefd=False) as file:
        return Job(*pickle.load(file))


def _reply(lifeline: int, result: Result) -> None:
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
