"""Calls of a scheduler's programs: with no shell, a time limit, and none of our own environment."""

import os
import re
import selectors
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from accounting.imports.sources import allowed
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import PIECE, Deadline, Failed, append
from scheduler.collecting import Program, Question, random_delimiter

_INHERITED = ("HOME", "LD_LIBRARY_PATH")
# How much of standard error is searched for a complaint, and how much of it is shown.
_HEARD, _QUOTED = 2**20, 1500


def run(*, source: Source, program: Program, question: Question, output: IO[bytes]) -> None:
    if not program.delimited:
        _run(source, program, question, output)
        return
    question = replace(question, delimiter=random_delimiter())
    with tempfile.TemporaryFile() as printed:
        _run(source, program, question, printed)
        printed.seek(0)
        # A line of a job's name could pass for a header, and so bring a delimiter of its own.
        for number, line in enumerate(printed):
            gap = b"\n" if question.delimiter.encode() in line else b" "
            output.write((gap if number else b"") + line.removesuffix(b"\n"))
    output.write(b"\n")


def _run(source: Source, program: Program, question: Question, output: IO[bytes]) -> None:
    """Run the source's own program, or another in its folder: one elsewhere may ask another scheduler."""
    assert source.collector and isinstance(source.collector.asks, Program)
    own = allowed.program(source.collector.asks.name, source.program)
    path = allowed.program(program.name, own.removesuffix(Path(own).name) + program.name)
    execute(path=path, program=program, question=question, zone=source.own_cluster.zone.key, output=output)


def execute(*, path: str, program: Program, question: Question, zone: str, output: IO[bytes]) -> None:
    """Run a program into `output`. Raise `Failed` if it fails, complains or passes a limit."""
    environment = {name: os.environ[name] for name in (*_INHERITED, *program.inherits) if name in os.environ}
    environment |= {"PATH": os.defpath, "LC_ALL": "C", "TZ": zone, **program.environment}
    deadline = Deadline()
    try:
        process = subprocess.Popen(
            [path, *program.arguments(question)],
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise Failed(f"{path} cannot be run: {error.strerror}.") from error
    with process:
        try:
            said = _drain(process, output, deadline)
            process.wait(deadline.left())
        except subprocess.TimeoutExpired:
            raise deadline.missed() from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise Failed(f"{path} exited with status {process.returncode}. {said[-_QUOTED:]}".strip())
    if program.complaint and (complaints := "\n".join(re.findall(program.complaint, said))):
        raise Failed(f"{path} reported an error, so its output may be incomplete. {complaints[-_QUOTED:]}")


def _drain(process: "subprocess.Popen[bytes]", output: IO[bytes], deadline: Deadline) -> str:
    """Copy standard output, and return the end of standard error."""
    assert process.stdout and process.stderr
    said = b""
    with selectors.DefaultSelector() as pipes:
        for pipe in (process.stdout, process.stderr):
            pipes.register(pipe, selectors.EVENT_READ)
        while pipes.get_map():
            for key, _ in pipes.select(deadline.left()):
                if not (piece := os.read(key.fd, PIECE)):
                    pipes.unregister(key.fileobj)
                elif key.fileobj is process.stdout:
                    append(output, piece)
                else:
                    said = (said + piece)[-_HEARD:]
    return said.decode(errors="replace").strip()
