"""Throwaway servers on private sockets, so that several test runs can share a machine."""

import getpass
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import MySQLdb

from tests.support.processes import accepts, background


class MariaDB:
    def __init__(self, socket):
        self.socket = socket

    def connect(self, database=""):
        return MySQLdb.connect(unix_socket=str(self.socket), user="root", database=database, autocommit=True)

    def create_database(self, name):
        """Returns its URL."""
        with self.connect() as connection:
            connection.query(f"CREATE DATABASE `{name}`")
        return f"mysql://root@localhost/{name}?unix_socket={self.socket}"


@contextmanager
def mariadb(*options):
    with tempfile.TemporaryDirectory(prefix="hpcreport-mariadb-") as folder:
        socket = Path(folder, "socket")
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        subprocess.run(
            ["mariadb-install-db", *common, "--auth-root-authentication-method=normal", "--skip-test-db"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        with background(["mariadbd", *common, "--skip-networking", f"--socket={socket}", *options]) as server:
            server.wait_until(lambda: accepts(socket))
            yield MariaDB(socket)


@contextmanager
def redis():
    """Yields the URL for Celery."""
    with tempfile.TemporaryDirectory(prefix="hpcreport-redis-") as folder:
        socket = Path(folder, "socket")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        with background(command, cwd=folder) as server:
            server.wait_until(lambda: accepts(socket))
            yield f"redis+socket://{socket}"
