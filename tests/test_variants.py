"""The edits that make variants of questions, and the similar words that they draw on."""

import random
import re

import numpy as np
import pytest

from squad_tf import Example
from squad_tf.distillation.variants import Editor
from squad_tf.text.similar_words import similar_words
from squad_tf.text.vocabulary import Vocabulary

PAIRS = [("ferry", "boat"), ("built", "made"), ("harbour", "port")]
SENTENCES = (
    "The harbour is deep.",
    "In 1902 the ferry was built by Alder Works.",
    "It sails to Port Selby.",
)
ASKED = Example("a", "When was the ferry built by Alder Works?", " ".join(SENTENCES), (), "Ships")
OTHERS = [
    Example("b", "Where does the ferry sail to?", ASKED.context, (), "Ships"),
    Example("c", "Who rows?", "Nobody rows now.", (), "Ships"),
    Example("d", "What grows?", "Moss grows here.", (), "Plants"),
]


@pytest.fixture(scope="module")
def editor():
    with pytest.MonkeyPatch.context() as patch:
        similar = {one: [other] for pair in PAIRS for one, other in (pair, pair[::-1])}
        patch.setattr("squad_tf.distillation.variants.similar_words", lambda _: similar)
        return Editor([ASKED, *OTHERS], None)


def outcomes(edit, example=ASKED):
    list(edit.__self__.variants(example, 1))  # Seeds the editor.
    return {(edited.question, edited.context) for edited in map(edit, [example] * 300)}


def questions(edit, example=ASKED):
    found = outcomes(edit, example)
    assert {context for _, context in found} == {example.context}
    return {question for question, _ in found}


def passages(edit):
    found = outcomes(edit)
    assert {question for question, _ in found} == {ASKED.question}
    return {context for _, context in found}


def test_similar_words_are_the_nearest_by_cosine_but_for_a_words_own_forms():
    words = [f"w{a}{b}x" for a in "bcdfg" for b in "bcdfghkl"] + ["sail", "sails", "##ing", "of"]
    vectors = np.random.default_rng(0).normal(size=(len(words), 8))
    vectors[-3:] = vectors[-4]
    vocabulary = Vocabulary.from_vectors(words, vectors, "test")
    table = vocabulary.quantised[:-2] / np.linalg.norm(vocabulary.quantised[:-2], axis=1)[:, None]
    similar = similar_words(vocabulary)
    assert list(similar) == words[:-2]
    for word, cosines in zip(similar, table @ table.T, strict=True):
        tenth = np.sort(cosines)[-11]
        assert len(similar[word]) == (9 if word.startswith("sail") else 10)
        assert all(cosines[words.index(other)] > tenth - 1e-6 for other in similar[word])
    assert "sails" not in similar["sail"]


def test_question_edits(editor):
    assert questions(editor.swap_name) == {
        ASKED.question,
        "When was the ferry built by Port Selby?",
    }
    assert "When was the harbour built by Alder Works?" in questions(editor.swap_word)
    negated = questions(editor.negate)
    assert negated == {ASKED.question.replace("was", f"was {no}") for no in ("not", "never")}
    assert questions(editor.negate, Example("", negated.pop(), "")) == {ASKED.question}
    assert "When was the boat made by Alder Works?" in questions(editor.reword_question)
    assert "When was the ferry built?" in questions(editor.shorten)
    assert "When was the ferry sail to?" in questions(editor.splice)
    assert "In 1902 the ferry was built by who?" in questions(editor.ask_anew)


def test_passage_edits(editor):
    assert passages(editor.move) == {ASKED.context, "Nobody rows now."}
    assert passages(editor.remove_sentence) == {f"{SENTENCES[0]} {SENTENCES[2]}"}
    assert ASKED.context.replace("harbour", "port") in passages(editor.reword_passage)
    distracted = passages(editor.distract)
    assert all(sentence in passage for sentence in SENTENCES for passage in distracted)
    assert any("ferry was built by Port Selby." in passage for passage in distracted)


def test_renaming_changes_both_texts_alike(editor):
    found = outcomes(editor.rename)
    assert {("boat" in question, "boat" in context) for question, context in found} == {
        (True, True),
        (False, False),
    }
    assert any("Harbour Selby" in context for _, context in found)


def test_any_text_gives_distinct_unlabelled_variants_that_depend_only_on_itself(editor):
    chance = random.Random(0)
    parts = [*re.findall(r"\w+|\W", ASKED.context), *"?\n\\(\u00e9\u4e2d\ud800", "n't", r"\1", ""]
    for _ in range(300):
        question, context = (
            "".join(chance.choices(parts, k=chance.randint(0, n))) for n in (9, 40)
        )
        example = Example("x", question, context, ())
        made = list(editor.variants(example, 6))
        texts = {(variant.question, variant.context) for variant in made}
        assert len(texts) == len(made) <= 6 and (question, context) not in texts
        assert all(v.answers is None and v.question.strip() and v.context.strip() for v in made)
        fewer = list(editor.variants(example, 3))
        assert fewer == made[: len(fewer)]
    assert len(list(editor.variants(ASKED, 20))) == 20


def test_a_long_passage_is_cut_to_whole_sentences_with_the_answers_and_the_questions(editor):
    filler = [f"Moss grows on stone number {n} and on little else around here." for n in range(9)]
    sentences = [*filler[:3], SENTENCES[1], *filler[3:], "They charge ninepence."]
    example = Example("x", ASKED.question, " ".join(sentences), ())
    cuts = {editor.cut(example, "ninepence").context for _ in range(50)}
    for cut in cuts:
        kept = [sentence for sentence in sentences if sentence in cut]
        assert " ".join(kept) == cut and len(cut) < 340
        assert SENTENCES[1] in kept and sentences[-1] in kept
    assert len(cuts) > 10
