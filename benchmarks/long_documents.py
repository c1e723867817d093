"""F1 when each question's paragraph sits among 19 paragraphs from other articles.

python benchmarks/long_documents.py DEV [READER] [EVERY_NTH_QUESTION]
"""

import dataclasses
import random
import sys

import squad_tf

DISTRACTORS = 19


def among_others(examples: list[squad_tf.Example]) -> list[squad_tf.Example]:
    """Each paragraph gets its own distractors and a random place among them."""
    chance = random.Random(0)
    titles = {example.context: example.title for example in examples}
    documents = {}
    for paragraph, title in titles.items():
        parts = chance.sample([text for text in titles if titles[text] != title], DISTRACTORS)
        parts.insert(chance.randint(0, DISTRACTORS), paragraph)
        documents[paragraph] = "\n\n".join(parts)
    return [dataclasses.replace(e, context=documents[e.context]) for e in examples]


def main(dev: str, reader_path: str = "shipped", every: str = "1") -> None:
    """Prints the scores alone and in the long documents."""
    reader, examples = squad_tf.load(reader_path), squad_tf.read_examples(dev)
    for name, version in (("alone", examples), ("among others", among_others(examples))):
        sample = version[:: int(every)]
        scores = squad_tf.evaluate(sample, reader.predict(sample, progress=True))
        print(name, {key: round(value, 2) for key, value in scores.items() if "exact" not in key})


if __name__ == "__main__":
    main(*sys.argv[1:])
