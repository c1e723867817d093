"""Shows that each architecture learns, at its default size: python benchmarks/first_steps.py DATA.

Prints the mean loss of each 100 of its first 300 steps, in batches of 8.
"""

import sys

import squad_tf
from squad_tf.models.catalogue import ARCHITECTURES

STEPS, PARTS, BATCH_SIZE = 300, 3, 8


def main(folder: str, *names: str) -> None:
    """The runs are too short to repay compiling, so XLA is off."""
    data = squad_tf.PreparedData(folder)
    for name in names or ARCHITECTURES:
        model = squad_tf.build_model(name, data, seed=0)
        model.compile(squad_tf.build_optimizer(STEPS), jit_compile=False)
        batches = data.stream(BATCH_SIZE, seed=0)
        history = model.fit(batches, epochs=PARTS, steps_per_epoch=STEPS // PARTS, verbose=0)
        losses = " | ".join(f"{loss:.2f}" for loss in history.history["loss"])
        weights = model.network.count_params() - data.vocabulary.table.size
        print(f"| `{name}` | {weights:,} | {losses} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
