"""Runs `job_submit.lua` in a Lua interpreter, against a stand-in for slurmctld."""

import subprocess
from pathlib import Path
from typing import NamedTuple

STAND_IN = Path(__file__).with_suffix(".lua")
LUA = "lua5.1"


class Answer(NamedTuple):
    passes: bool
    partition: str
    said: str


def literal(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {literal(each)}" for name, each in value.items()) + "}"
    if isinstance(value, str | Path):
        return '"' + "".join(f"\\{byte:03d}" for byte in str(value).encode()) + '"'
    return "nil" if value is None else str(value)


class Controller:
    """One interpreter, which keeps its state between submissions as slurmctld's does."""

    def __init__(self, script, lua=LUA):
        loop = f"dofile({literal(STAND_IN)}) dofile({literal(script)}) "
        loop += "for line in io.lines() do assert((loadstring or load)(line))() end"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([lua, "-e", loop], text=True, bufsize=1, **pipes)

    def do(self, code):
        print(code, file=self.process.stdin)

    def set_clock(self, moment):
        self.do(f"os.time = function() return {int(moment.timestamp())} end")

    def submit(self, **job):
        return self._call("submit", {"default_account": "geo", "user_name": "ann"} | job)

    def modify(self, record, uid=2001, **change):
        return self._call("modify", change, record, uid)

    def _call(self, name, *arguments):
        self.do(f"{name}({', '.join(map(literal, arguments))})")
        result, partition, said = self.process.stdout.readline().removesuffix("\n").split("\t", 2)
        return Answer(result == "0", partition, said)
