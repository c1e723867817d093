"""The page that travels with each export and says what it is."""

import json
import textwrap

from squad_tf.stored_reader import StoredReader
from squad_tf.text import settings


def _verbatim(value: object) -> str:
    """An indented block, in which file names cannot be taken for markup."""
    return textwrap.indent(json.dumps(value, indent=1, ensure_ascii=False), "    ")


def model_card(stored: StoredReader) -> str:
    """Markdown with the reader's data, scores, threshold and limits."""
    facts = {"network": stored.network, "vectors": stored.vocabulary.source, **stored.card}
    sources = stored.card.get("data", {}).get("sources")
    if sources and "teacher" not in sources:
        facts["teacher"] = "none in this run"
    scores = facts.pop("scores", "not scored")
    return f"""# Extractive question answering reader

Given an English passage and a question, it returns the span that answers it, or none.

## Model and data

{_verbatim(facts)}

## Scores on dev

Dev data chose the checkpoint and, where `threshold_tuned` is true, the threshold and the
calibration. Expect less on other text.

{_verbatim(scores)}

## Threshold

It answers when its best span's log odds against no answer exceed {stored.threshold:.4f}.

## Limits

Contexts of up to {settings.MAX_CONTEXT_CHARACTERS:,} characters, questions of up to
{settings.MAX_QUESTION_TOKENS} tokens, answers of up to {stored.settings.max_answer} tokens.
"""
