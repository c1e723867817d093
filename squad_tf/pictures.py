"""Pictures for notebooks: a marked passage, an attention heat map and learning curves."""

import html
from collections.abc import Mapping, Sequence

import keras
import tensorflow as tf
from matplotlib.figure import Figure

from squad_tf import layers
from squad_tf.errors import SquadError
from squad_tf.inference.answering import token_rows
from squad_tf.inference.reader import Answer, Reader
from squad_tf.text.tokenizer import encodable

_MOST_TOKENS = 120


def marked_passage(context: str, answer: Answer) -> str:
    """HTML of the passage with the answer marked."""
    parts = context[: answer.start], answer.text, context[answer.end :]
    before, span, after = map(html.escape, parts)
    # The class keeps Jupyter from reading a passage's dollar signs as mathematics.
    opening = '<p class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap">'
    return f"{opening}{before}<mark>{span}</mark>{after}</p>"


def attention_map(reader: Reader, question: str, context: str) -> Figure:
    """Where each question word looks in the passage, for readers with context-query attention."""
    attention = {layer.name: layer for layer in reader.network.layers}.get("attention")
    if not isinstance(attention, layers.ContextQueryAttention):
        raise SquadError("This reader has no context-query attention layer to draw.")
    texts = {"context": context, "question": question}
    rows, words = {}, {}
    for name, text in texts.items():
        tokens = reader.tokenizer(tf.constant([encodable(text)]))
        spans = zip(tokens.starts.numpy(), tokens.ends.numpy(), strict=True)
        words[name] = [text[start:end] for start, end in spans]
        if not 0 < len(words[name]) <= _MOST_TOKENS:
            raise SquadError(f"To be drawn, the {name} must have 1 to {_MOST_TOKENS} tokens.")
        rows[name] = token_rows(tokens, tokens.splits[:1], tokens.splits[1:])
    encoded, asked, _, _, *bias = keras.Model(reader.network.input, attention.input)(rows)
    scores = attention.scores(encoded, asked, *bias)[0]  # [T, Q], with padding
    scores = scores[: 1 + len(words["context"]), 1 : 1 + len(words["question"])]
    weights = tf.nn.softmax(scores, axis=0)[1:]  # The no-answer slot takes its share, undrawn.

    size = 2 + 0.22 * len(words["context"]), 1.5 + 0.25 * len(words["question"])
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(tf.transpose(weights), cmap="Blues", vmin=0, aspect="auto"))
    axes.set_xticks(range(len(words["context"])), words["context"], rotation=90, parse_math=False)
    axes.set_yticks(range(len(words["question"])), words["question"], parse_math=False)
    return figure


def learning_curves(histories: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """Loss and dev F1 by epoch, from each model's `model.fit(...).history` with `DevScores`."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for position, key in enumerate(("loss", "dev_f1"), start=1):
        axes = figure.add_subplot(1, 2, position, xlabel="epoch", ylabel=key)
        for name, history in histories.items():
            axes.plot(range(1, len(history[key]) + 1), history[key], marker="o", label=name)
        axes.locator_params(axis="x", integer=True)
        axes.legend()
    return figure
