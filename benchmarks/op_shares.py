"""Where a contender's time goes: python benchmarks/op_shares.py NAME ARGUMENT...

The arguments are those of `measures.py`. It sees TensorFlow's ops, so use forms without XLA.
"""

import collections
import re
import sys
import tempfile
from pathlib import Path

import tensorflow as tf
from measures import MEASURES
from tensorflow.tsl.profiler.protobuf import xplane_pb2

KINDS = {"products": "MatMul", "depthwise": "Depthwise", "softmax": "Softmax"}
# An op's event is named `scope/name:Type`. Calls and loops hold other ops' time.
OP = re.compile(r"[^:]+:(?!.*(?:Call|While|Iterator))(\w+)")


def main(name: str, *arguments: str) -> None:
    """Prints each kind's share of the time spent in ops, and the costliest of the rest."""
    tf.config.threading.set_inter_op_parallelism_threads(1)  # So that no two ops overlap.
    one_round = MEASURES[name](*arguments)
    one_round()
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            one_round()
        space = xplane_pb2.XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    times: collections.Counter[str] = collections.Counter()
    for plane in space.planes:
        for event in (event for line in plane.lines for event in line.events):
            if op := OP.fullmatch(plane.event_metadata[event.metadata_id].name):
                kind = next((kind for kind, part in KINDS.items() if part in op[1]), op[1])
                times[kind] += event.duration_ps
    print(", ".join(f"{kind} {time / times.total():.0%}" for kind, time in times.most_common(12)))


if __name__ == "__main__":
    main(*sys.argv[1:])
