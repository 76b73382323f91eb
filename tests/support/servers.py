"""Throwaway servers on private sockets, so that several test runs can share a machine."""

import getpass
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.processes import ROOT, accepts, background

MYSQLD = ROOT / ".mysql84/bin/mysqld"
# They lose the last second in a crash, and keep all tables in one file.
UNSAFE_AND_QUICK = ("--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0")


def connect(socket, database=""):
    import MySQLdb  # Only bin/test --all installs it.

    return MySQLdb.connect(unix_socket=str(socket), user="root", database=database, autocommit=True)


def _client(program, url):
    socket, name = urlsplit(url).query.removeprefix("unix_socket="), urlsplit(url).path[1:]
    return [program, "--no-defaults", "-uroot", f"--socket={socket}", name]


def dump(url):
    return subprocess.check_output([*_client("mariadb-dump", url), "--skip-comments"])


def run_script(url, script):
    subprocess.run(_client("mariadb", url), input=script, check=True)


class Server(ExitStack):
    """A server that `close` kills, and that `start` brings back on the same files."""

    def __init__(self, command, socket):
        super().__init__()
        self._command, self.socket = command, socket

    def start(self):
        server = self.enter_context(background(self._command, cwd=self.socket.parent))
        server.wait_until(lambda: accepts(self.socket))

    def restart(self):
        self.close()
        self.start()


class Database(Server):
    def connect(self, database=""):
        return connect(self.socket, database)

    def create_database(self, name, charset=""):
        """Create a database, and return its URL."""
        with self.connect() as connection:
            connection.query(f"CREATE DATABASE `{name}`" + (charset and f" CHARACTER SET {charset}"))
        return f"mysql://root@localhost/{name}?unix_socket={self.socket}"


@contextmanager
def _database(installer, installing, program, options, within=None):
    with tempfile.TemporaryDirectory(prefix="hpcreport-database-", dir=within) as folder:
        socket = Path(folder, "socket")
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        # As it starts, a server deletes the temporary tables that it finds, even another server's.
        common.append(f"--tmpdir={folder}")
        subprocess.run([installer, *common, *installing], check=True, stdout=subprocess.DEVNULL)
        with Database(
            [program, *common, "--skip-networking", f"--socket={socket}", *options], socket
        ) as server:
            server.start()
            yield server


def mariadb(*options, within=None):
    installing = ["--auth-root-authentication-method=normal", "--skip-test-db"]
    return _database("mariadb-install-db", installing, "mariadbd", options, within)


def mysql(*options):
    assert MYSQLD.exists(), "MySQL 8.4 is missing. bin/test --all installs it."
    return _database(MYSQLD, ["--initialize-insecure"], MYSQLD, ["--mysqlx=OFF", *options])


@contextmanager
def redis_server():
    """Yield a Redis server and its URL. The server saves nothing, so a restart loses every task."""
    with tempfile.TemporaryDirectory(prefix="hpcreport-redis-") as folder:
        socket = Path(folder, "socket")
        with Server(["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""], socket) as server:
            server.start()
            yield server, f"redis+socket://{socket}"


@contextmanager
def redis():
    """Start Redis, and yield the URL for Celery."""
    with redis_server() as (_, url):
        yield url
