"""The keeper's main loop. Its standard input is a socket, and it ends when Handrail closes that, or dies.

Each message on the socket carries three descriptors: a job's lifeline, and the pipes for its output and its errors. The
job arrives on the lifeline, and its result leaves by it.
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


def main() -> None:
    control, signals = socket.socket(fileno=0), signal_pipe()
    caches = overlays.Caches()
    if "--mounts" in sys.argv:
        # If this fails, so does each mount, and the job's result says so.
        with contextlib.suppress(OSError):
            overlays.enter_namespaces()
    try:
        while True:
            if signals in (ready := select.select([0, signals], [], [], caches.seconds_to_unmount)[0]):
                os.read(signals, 512)
            with contextlib.suppress(ChildProcessError):
                while supervisor := os.waitpid(-1, os.WNOHANG)[0]:
                    caches.release(supervisor)
            caches.unmount_idle()
            if 0 in ready:
                if not (descriptors := socket.recv_fds(control, 1, 3)[1]):
                    return
                _take(descriptors, caches)
    finally:
        caches.close()


def _take(descriptors: list[int], caches: overlays.Caches) -> None:
    lifeline, output, errors = descriptors
    try:
        with open(lifeline, "rb", closefd=False) as file:
            job: Job = pickle.load(file)
        if unmountable := caches.mount(job.caches):
            _reply(lifeline, Result(NOT_STARTED, unmountable))
        elif supervisor := os.fork():
            caches.hold(supervisor, job.caches)
        else:
            caches.close_locks(but=job.caches)
            _become_supervisor(job, descriptors)
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        with contextlib.suppress(OSError):
            os.write(errors, f"Handrail could not start the command: {error}\n".encode())
            _reply(lifeline, Result(NOT_STARTED))
    finally:
        for descriptor in (lifeline, output, errors):
            os.close(descriptor)


def _become_supervisor(job: Job, descriptors: list[int]) -> None:
    try:
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
            os.close(descriptor)
        result = supervise(job)
        os.closerange(1, 3)
        with contextlib.suppress(OSError):
            _reply(0, result)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _reply(lifeline: int, result: Result) -> None:
    with open(lifeline, "wb", closefd=False) as file:
        pickle.dump(result, file)
