"""How passages are cut into windows, and the limits on what is read."""

import dataclasses

from squad_tf.errors import SquadError

MAX_CONTEXT_CHARACTERS = 2_000_000
MAX_QUESTION_CHARACTERS = 50_000
MAX_QUESTION_TOKENS = 512


@dataclasses.dataclass(frozen=True)
class TextSettings:
    """Sizes in tokens, shared by prepared data and the readers trained on it."""

    window: int = 255
    overlap: int = 96
    max_answer: int = 30

    def __post_init__(self) -> None:
        # Otherwise some legal span would lie whole in no window.
        if not 0 < self.max_answer <= self.overlap < self.window:
            raise SquadError(f"Sizes must satisfy 0 < max_answer <= overlap < window: {self}.")

    @property
    def stride(self) -> int:
        """Tokens from the start of one window to the start of the next."""
        return self.window - self.overlap


def check_lengths(question: str, context: str) -> None:
    """Refuses text past the limits before any work is spent on it."""
    for name, text, limit in (
        ("question", question, MAX_QUESTION_CHARACTERS),
        ("context", context, MAX_CONTEXT_CHARACTERS),
    ):
        if len(text) > limit:
            raise SquadError(f"the {name} has {len(text):,} characters, and the limit is {limit:,}")
