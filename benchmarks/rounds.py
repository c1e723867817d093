"""Timing in rounds. Contenders are processes that take turns, so all meet the same machine."""

import contextlib
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import squad_tf

Figures = dict[str, float]
Round = Callable[[], Figures]

_RUN_OF_QUESTIONS = 20


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    """How long one call takes."""
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def median_ms(work: Callable[[Any], Any], items: Iterable[Any]) -> float:
    """The median time of a call for each item."""
    return 1000 * statistics.median(seconds(work, item) for item in items)


def medians(rounds: Sequence[Figures]) -> Figures:
    """The median of each figure."""
    return {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}


def sample(path: str, count: int, run: int = _RUN_OF_QUESTIONS) -> list[squad_tf.Example]:
    """Runs of neighbouring questions from all over a file."""
    examples = squad_tf.read_examples(path, quiet=True)
    firsts = range(0, len(examples), max(len(examples) * run // count, run))
    return [example for first in firsts for example in examples[first : first + run]][:count]


def serve(one_round: Round) -> None:
    """A contender's side: one round to warm up, then one for each line of stdin."""
    warm_up = seconds(one_round)
    print(flush=True)
    for _ in sys.stdin:
        figures: Figures = {}
        extra = warm_up - seconds(lambda found=figures: found.update(one_round()))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(json.dumps(figures | {"s to warm up": max(extra, 0), "GB": peak}), flush=True)


def race(contenders: Mapping[str, Sequence[Any]], rounds: int) -> dict[str, Figures]:
    """Each command's median figures."""
    with contextlib.ExitStack() as stack:
        started = {}
        for name, command in contenders.items():
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **pipes))
            if "\n" not in process.stdout:  # Reads up to the empty line that ends the warm-up.
                sys.exit(f"Failed: {command}")
            started[name] = process
        results: dict[str, list[Figures]] = {name: [] for name in started}
        for _ in range(rounds):
            for name, process in started.items():
                print(file=process.stdin, flush=True)
                results[name].append(json.loads(process.stdout.readline()))
    return {name: medians(found) for name, found in results.items()}
