"""Each word's nearest neighbours by its vector: synonyms, opposites and siblings alike."""

import numpy as np

from squad_tf.text.vocabulary import Vocabulary

_COMMON_WORDS = 25_000  # Vocabularies list common words first.
_NEIGHBOURS = 10
_WORDS_AT_ONCE = 1000


def similar_words(vocabulary: Vocabulary) -> dict[str, list[str]]:
    """For each common word, up to ten others. Forms of the same stem are left out."""
    known = [i for i, w in enumerate(vocabulary.pieces) if len(w) > 2 and w in vocabulary.stems]
    words = [vocabulary.pieces[i] for i in known[:_COMMON_WORDS]]
    stems = [vocabulary.stems[word] for word in words]
    vectors = vocabulary.quantised[known[:_COMMON_WORDS]].astype(np.float32)
    # Whole numbers this small multiply and add exactly, so every machine finds the same words.
    lengths = np.sqrt(np.maximum(np.sum(vectors * vectors, axis=1), 1))
    count = min(_NEIGHBOURS + 1, len(words))
    similar = {}
    for first in range(0, len(words), _WORDS_AT_ONCE):
        likeness = vectors[first : first + _WORDS_AT_ONCE] @ vectors.T / lengths
        nearest = np.sort(np.argpartition(likeness, -count)[:, -count:])
        for index, row in enumerate(nearest.tolist(), start=first):
            if others := [words[other] for other in row if stems[other] != stems[index]]:
                similar[words[index]] = others
    return similar
