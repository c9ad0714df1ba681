"""The process that fetches and serves a local model. `server_process.py` starts it, and describes how the two talk."""

import dataclasses
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from handrail.base.errors import HandrailError
from handrail.llm.local.weights import Weights


def main() -> None:
    # Threads that spin while they wait make llama.cpp about three times slower on a machine that is busy.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Only our own reports may reach the pipe, whatever a library prints.
    with os.fdopen(os.dup(1), "w") as pipe:
        os.dup2(2, 1)

        def report(**fields: object) -> None:
            pipe.write(json.dumps(fields) + "\n")
            pipe.flush()

        orders = json.loads(sys.stdin.readline())
        weights = Weights(orders["model"], lambda progress: report(**dataclasses.asdict(progress)))
        watcher = threading.Thread(target=_end_with_parent, args=(weights,), daemon=True)
        watcher.start()
        try:
            path = weights.fetch()
        except HandrailError as error:
            report(error=str(error))
            return
        report(label=f"Loading {weights.title}.")
        server = _serve(path, orders["window"], orders["key"])
        report(url=server.listening_address + "/v1")
        watcher.join()


def _end_with_parent(weights: Weights) -> None:
    try:
        os.read(0, 1)
        weights.drop_unfinished()
    finally:
        os._exit(0)


def _serve(path: Path, window: int, key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = 1  # Errors only.
    params.warmup = False
    params.n_ctx = window
    # Between batches the server reports progress, and notices that a reply was cancelled.
    params.n_batch = params.n_ubatch = 128
    # The agent and its reviewer take turns in one slot. The idle one's prompt waits here, and isn't read again.
    params.n_parallel = 1
    params.cache_ram_mib = 2048
    return xllamacpp.Server(params)


if __name__ == "__main__":
    main()
