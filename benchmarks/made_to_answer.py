"""F1 on the answerable questions when a reader may not abstain.

python benchmarks/made_to_answer.py DEV READER [READER ...]

It separates weak readers, which all score about the same once a tuned threshold silences them.
"""

import math
import sys

import squad_tf


def main(dev: str, *reader_paths: str) -> None:
    """Prints each reader's F1."""
    answerable = [example for example in squad_tf.read_examples(dev) if example.answers]
    for path in reader_paths:
        reader = squad_tf.load(path)
        reader.threshold = -math.inf
        scores = squad_tf.evaluate(answerable, reader.predict(answerable, progress=True))
        print(path, f"{scores['f1']:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
