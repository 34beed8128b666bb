"""The time that a user waits for a few questions, most of which goes on starting and stopping a private cluster."""

import resource
import time
from itertools import product
from pathlib import Path

from benchmarks.rig import ROOT, rig
from tests.support.cluster import Site, questions, read_jsonl

QUESTIONS = 12
LATENCY_S = 0.05


def cpu_of_ended_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(folder, checkout, environment):
    """Of wall time and of CPU, for one command in a new folder."""
    folder.mkdir()
    site = Site(folder)
    del site.env["OPENBLAS_NUM_THREADS"]  # as a user runs it
    site.env |= environment | {"PYTHONPATH": str(checkout)}
    inputs = site.write_inputs(questions(QUESTIONS))
    start, cpu_before = time.perf_counter(), cpu_of_ended_children()
    site.run("batch", *inputs, "-o", "out.jsonl")
    taken = time.perf_counter() - start, cpu_of_ended_children() - cpu_before
    assert len(read_jsonl(folder / "out.jsonl")) == QUESTIONS
    return taken


def small_batch(older):
    """`orchestra batch` on 12 questions, from an empty folder to the command's exit."""
    figures = {}
    with rig() as made:
        made.simulate(LATENCY_S)
        providers = {"mocks": {}, "HTTP": {"ORCHESTRA_PROVIDERS": made.env["ORCHESTRA_PROVIDERS"]}}
        servers = {"Redis": {}, "fakeredis": {"PATH": str(made.folder)}}
        checkouts = {"new": ROOT} | ({"older": Path(older).resolve()} if older else {})
        for age, checkout in checkouts.items():  # this compiles the bytecode
            seconds(made.folder / age, checkout, providers["HTTP"] | servers["fakeredis"])
        for provider, server in product(providers, servers):
            name, environment = f"{provider}, {server}", providers[provider] | servers[server]
            (wall, cpu), *before = (
                seconds(made.folder / f"{name}, {age}", checkout, environment) for age, checkout in checkouts.items()
            )
            figures |= {f"{name}: s": wall, f"{name}: CPU s": cpu}
            for older_wall, older_cpu in before:
                figures[f"{name}: time against the older checkout's"] = wall / older_wall
                figures[f"{name}: CPU against the older checkout's"] = cpu / older_cpu
    return figures
