"""New questions and passages made from given ones, for a teacher to label.

No edit needs to know whether the answer survives it, or to leave good English: the teacher decides.
"""

import collections
import dataclasses
import functools
import random
import re
from collections.abc import Callable, Iterator, Sequence

from squad_tf.data.examples import Example
from squad_tf.text.similar_words import similar_words
from squad_tf.text.vocabulary import Vocabulary

_WORD = re.compile(r"\b[^\W\d_]{3,}\b")
_NAME = re.compile(r"(?<=[^.?!] )[A-Z]\w+(?: [A-Z]\w+)*")
_NUMBER = re.compile(r"\b[0-9]{1,4}\b")
_NEGATION = re.compile(r" (?:not|never)\b|n't\b")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would)\b")
_SENTENCE_GAP = re.compile(r"(?<=\w\w[.?!])\s+")
_GAPS = (
    (re.compile(r"(?:\b[Ii]n )?\b[12][0-9]{3}\b"), ("when", "when did", "in what year")),
    (re.compile(r"\b[0-9]{1,3}(?:[,.][0-9]+)*\b"), ("how many", "how much")),
    (_NAME, ("who", "what", "where", "which")),
    (re.compile(r"\b(?:[Tt]he|an?) \w+(?: \w{5,})?"), ("what", "what is", "what did")),
    (re.compile(r"\b(?:because|due to|in order to) [^,.;]+"), ("why", "why did")),
    (re.compile(r"\b(?:by|through) \w+ing [^,.;]+"), ("how", "how did")),
)
_FUNCTION_WORDS = frozenset(
    "the and for that with from are was were has have had did does this its "
    "what which who when where why how many".split()
)

_SECOND_EDIT = 0.5
_KEPT_CHARACTERS = 330  # About an excerpt, which the teacher reads in half a passage's time.
_DRAWS_FOR_A_VARIANT = 5


def _words(text: str) -> list[re.Match[str]]:
    return [word for word in _WORD.finditer(text) if word[0].lower() not in _FUNCTION_WORDS]


def _replaced(match: re.Match[str], new: str) -> str:
    return match.string[: match.start()] + new + match.string[match.end() :]


def _shared_words(sentences: list[str], text: str) -> list[int]:
    words = {word[0].lower() for word in _words(text)}
    return [sum(word in sentence for word in words) for sentence in map(str.lower, sentences)]


def _sentences(example: Example) -> tuple[list[str], int]:
    """A passage's sentences, and which of them holds the most of the question."""
    sentences = _SENTENCE_GAP.split(example.context)
    shared = _shared_words(sentences, example.question)
    return sentences, shared.index(max(shared))


def _asking(example: Example, question: str) -> Example:
    return dataclasses.replace(example, question=question)


def _reading(example: Example, *parts: str) -> Example:
    return dataclasses.replace(example, context=" ".join(parts))


class Editor:
    """Each edit takes an example and gives a changed one, or the same one if it cannot apply."""

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary) -> None:
        self._chance = random.Random()
        self._similar = similar_words(vocabulary)
        self._questions: dict[str, list[str]] = collections.defaultdict(list)
        self._passages: dict[str, list[str]] = collections.defaultdict(list)
        for example in examples:
            if example.context not in self._questions:
                self._passages[example.title].append(example.context)
            self._questions[example.context].append(example.question)
        self.edits: dict[Callable[[Example], Example], float] = {
            self.swap_name: 2,
            self.swap_word: 2,
            self.negate: 0.5,
            self.move: 0.5,
            self.remove_sentence: 0.5,
            self.distract: 1.5,
            self.reword_question: 3,
            self.reword_passage: 2,
            self.rename: 2,
            self.shorten: 1,
            self.splice: 2.5,
            self.ask_anew: 3.5,
        }

    def variants(self, example: Example, count: int) -> Iterator[Example]:
        """Up to `count` distinct unlabelled examples. A larger count gives these and then more."""
        self._chance.seed(ascii((example.question, example.context)))
        seen = {(example.question, example.context)}
        for _ in range(_DRAWS_FOR_A_VARIANT * count):
            variant = dataclasses.replace(example, id=f"{example.id}/{len(seen)}", answers=None)
            edits = 1 + (self._chance.random() < _SECOND_EDIT)
            for edit in self._chance.choices(list(self.edits), list(self.edits.values()), k=edits):
                variant = edit(variant)
            variant = self.cut(variant, example.answers[0].text if example.answers else "")
            texts = variant.question, variant.context
            if texts not in seen and all(map(_WORD.search, texts)):
                seen.add(texts)
                yield variant
                if len(seen) > count:
                    return

    def cut(self, example: Example, answer: str) -> Example:
        """The passage keeps the sentences most like the question and its earlier answer."""
        sentences = _SENTENCE_GAP.split(example.context)
        shared = _shared_words(sentences, f"{example.question} {answer}")
        worth = [
            count + 2 * (answer in sentence) + 1.5 * self._chance.random()
            for count, sentence in zip(shared, sentences, strict=True)
        ]
        kept: list[int] = []
        room = _KEPT_CHARACTERS
        for index in sorted(range(len(sentences)), key=worth.__getitem__, reverse=True):
            if not kept or len(sentences[index]) <= room:
                kept.append(index)
                room -= len(sentences[index])
        return _reading(example, *(sentences[index] for index in sorted(kept)))

    def _like(self, word: str) -> str:
        """A synonym, opposite or sibling, with the same capital."""
        other = self._chance.choice(self._similar.get(word.lower(), [word]))
        return other[0].upper() + other[1:] if word[0].isupper() else other

    def _reworded(self, text: str, share: float) -> str:
        def reword(word: re.Match[str]) -> str:
            stays = self._chance.random() > share or word[0].lower() in _FUNCTION_WORDS
            return word[0] if stays else self._like(word[0])

        return _WORD.sub(reword, text)

    def _with_other_name(self, text: str, passage: str) -> str:
        found = [match for pattern in (_NAME, _NUMBER) for match in pattern.finditer(text)]
        if not found:
            return text
        old = self._chance.choice(found)
        others = old.re.findall(passage)
        if old.re is _NUMBER:
            others.append(str(abs(int(old[0]) + self._chance.randint(-10, 10))))
        return _replaced(old, self._chance.choice(others or [old[0]]))

    def swap_name(self, example: Example) -> Example:
        """A name or number in the question becomes another from the passage."""
        return _asking(example, self._with_other_name(example.question, example.context))

    def swap_word(self, example: Example) -> Example:
        """A word of the question becomes one from the passage."""
        sentences, key = _sentences(example)
        source = self._chance.choice([sentences[key], example.context])
        old, new = _words(example.question), _words(source)
        if not old or not new:
            return example
        return _asking(example, _replaced(self._chance.choice(old), self._chance.choice(new)[0]))

    def negate(self, example: Example) -> Example:
        """The question gains or loses a "not"."""
        question, removed = _NEGATION.subn("", example.question)
        if not removed:
            negation = self._chance.choice(["not", "never"])
            question = _AUXILIARY.sub(rf"\g<0> {negation}", question, count=1)
        return _asking(example, question)

    def move(self, example: Example) -> Example:
        """The question is put to another passage of its article."""
        return _reading(
            example, self._chance.choice(self._passages[example.title] or [example.context])
        )

    def remove_sentence(self, example: Example) -> Example:
        """The sentence most like the question goes."""
        sentences, key = _sentences(example)
        return _reading(example, *sentences[:key], *sentences[key + 1 :])

    def distract(self, example: Example) -> Example:
        """The passage gains an altered copy of the sentence most like the question."""
        sentences, key = _sentences(example)
        copy = self._reworded(self._with_other_name(sentences[key], example.context), 0.4)
        sentences.insert(self._chance.randint(0, len(sentences)), copy)
        return _reading(example, *sentences)

    def reword_question(self, example: Example) -> Example:
        """Some of the question's words become similar ones."""
        return _asking(example, self._reworded(example.question, 0.3))

    def reword_passage(self, example: Example) -> Example:
        """Some of the passage's words become similar ones."""
        return _reading(example, self._reworded(example.context, 0.15))

    def rename(self, example: Example) -> Example:
        """Words change alike in both texts, so the reasoning stays and the topic does not."""

        @functools.cache
        def new_word(word: str) -> str:
            stays = word in _FUNCTION_WORDS or self._chance.random() > 0.4
            return word if stays else self._like(word)

        def renamed(word: re.Match[str]) -> str:
            new = new_word(word[0].lower())
            return word[0] if new == word[0].lower() else new.title() if word[0].istitle() else new

        question, context = (_WORD.sub(renamed, t) for t in (example.question, example.context))
        return _asking(_reading(example, context), question)

    def shorten(self, example: Example) -> Example:
        """The question loses a few words."""
        words = example.question.rstrip("? ").split()
        start = self._chance.randint(1, max(len(words) - 1, 1))
        del words[start : start + self._chance.randint(1, 3)]
        return _asking(example, " ".join(words) + "?")

    def splice(self, example: Example) -> Example:
        """The question goes on as another on its passage does, from a word they share if any."""
        others = self._questions.get(example.context, [example.question])
        head, tail = example.question.split(), self._chance.choice(others).split()
        joints = [(i, tail.index(word)) for i, word in enumerate(head) if i and word in tail]
        anywhere = self._chance.randint(1, 4), self._chance.randint(1, 4)
        stop, start = self._chance.choice([*joints, anywhere])
        return _asking(example, " ".join(head[:stop] + tail[start:]))

    def ask_anew(self, example: Example) -> Example:
        """Part of a sentence becomes the question, with a question word in place of a phrase."""
        sentence = self._chance.choice(_SENTENCE_GAP.split(example.context))
        gaps = [(gap, words) for pattern, words in _GAPS for gap in pattern.finditer(sentence)]
        if not gaps:
            return example
        gap, question_words = self._chance.choice(gaps)
        before = sentence[: gap.start()].split()[-self._chance.randint(3, 9) :]
        after = sentence[gap.end() :].split()[: self._chance.randint(0 if before else 4, 7)]
        asked = [self._chance.choice(question_words)]
        words = self._chance.choice(
            [before + asked + after, asked + before + after, asked + after + before]
        )
        question = self._reworded(" ".join(filter(None, (w.strip(".,;:()") for w in words))), 0.15)
        return _asking(example, f"{question[0].upper()}{question[1:]}?")
