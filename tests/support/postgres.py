"""A PostgreSQL server of the tests' own, on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tests.support.needs import need


def _programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    need(found, "PostgreSQL")
    return Path(found).resolve().parent


class Postgres:
    def __init__(self, folder, durable):
        self._programs, self._folder, self._numbers = _programs(), folder, count()
        self._as = {}
        if os.getuid() == 0:
            # PostgreSQL refuses to run as root.
            user = pwd.getpwnam("nobody")
            self._as = {"user": user.pw_uid, "group": user.pw_gid}
            os.chown(folder, user.pw_uid, user.pw_gid)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")
        settings = f"port={self.port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories=''\nfsync={durable}\n"
        with (folder / "data" / "postgresql.conf").open("a") as file:
            file.write(settings)

    def start(self):
        self._run("pg_ctl", "start", "--log", str(self._folder / "log"))

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "stop", "--mode", mode)

    def url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        query(self.url("postgres"), f"CREATE DATABASE {(name := f'test{next(self._numbers)}')}")
        return self.url(name)

    def _run(self, program, *arguments):
        env = {"PGDATA": str(self._folder / "data"), "PATH": os.environ["PATH"]}
        command = [self._programs / program, *arguments]
        subprocess.run(command, env=env, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._as)


def query(url, statement, *values):
    import psycopg

    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def running_postgres(durable=False):
    with tempfile.TemporaryDirectory(prefix="handrail-postgres-") as folder:
        server = Postgres(Path(folder), durable)
        server.start()
        try:
            yield server
        finally:
            if (Path(folder) / "data" / "postmaster.pid").exists():
                server.stop("immediate")
