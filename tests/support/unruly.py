"""A plugin whose tools do all that a tool should not. Each notes the id of its process in a file."""

import subprocess

UNRULY = """
import asyncio, atexit, ctypes, enum, os, resource, signal, subprocess, threading, time
from pathlib import Path

from orchestra import Scaffold, operation, tool

Colour = enum.Enum("cannot be pickled", {"red": "red"})
lock, counted = threading.Lock(), []

def note(name, pid=None):
    with open(f"{name}.pids", "a") as file:
        print(pid or os.getpid(), file=file)

@tool
def count() -> int:
    with lock:
        note("count")
        atexit.register(note, "atexit")
        counted.append(1)
        return len(counted)

@tool
def await_file(name: str) -> str:
    note("await_file")
    while not Path(name).exists():
        time.sleep(0.02)
    return "there"

@tool
def paint(colour: Colour) -> str:
    return "." * 20_000 + colour.value

@tool(timeout_s=1)
def misbehave(how: str) -> object:
    if how == "keep_lock":
        lock.acquire()
    is_first = not Path(f"{how}.pids").exists()
    note(how)
    if how in ("child", "child_and_freeze"):
        note(how, subprocess.Popen(["sleep", "120"]).pid)
    if how in ("freeze", "child_and_freeze") or (how == "freeze_once" and is_first):
        ctypes.PyDLL(None).sleep(120)  # keeps the GIL
    if how in ("child", "keep_lock"):
        time.sleep(120)
    if how == "spin":
        try:
            while True:
                time.monotonic()
        finally:
            Path("unwound").touch()
    if how == "exit":
        if os.fork() == 0:
            note(how)
            time.sleep(120)
        os._exit(3)
    if how == "segfault":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    if how == "cancel":
        raise asyncio.CancelledError
    if how == "mute":
        raise type("Mute", (Exception,), {"__str__": None})
    if how == "term":
        os.kill(os.getpid(), signal.SIGTERM)
    if how == "print":
        print("{")
    cycle = []
    cycle.append(cycle)
    return "x" * 10**7 if how == "huge" else {"lock": lock, "cycle": cycle}.get(how)

@tool(timeout_s=100)
def linger() -> object:
    return misbehave("child_and_freeze")

class Tally(Scaffold):
    total: int = 0

    @operation(timeout_s=0.5)
    def add(self, n: int) -> int:
        note("add")
        self.total += n
        while n < 0:
            pass
        return self.total
"""


def noted(folder, name):
    path = folder / f"{name}.pids"
    return list(map(int, path.read_text().split())) if path.exists() else []


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")
