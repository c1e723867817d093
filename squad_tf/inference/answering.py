"""Strings in, answers out: the one graph behind `Reader`, dev scores and the SavedModel.

Axes: N questions, W windows, K spans kept.
"""

from collections.abc import Callable, Mapping

import tensorflow as tf

from squad_tf.inference import decoding
from squad_tf.inference.forms import PORTABLE
from squad_tf.layers.execution import using_forms
from squad_tf.text import settings as limits
from squad_tf.text.settings import TextSettings
from squad_tf.text.tokenizer import Tokenizer, Tokens
from squad_tf.text.windows import plan_windows

Network = Callable[[Mapping[str, tf.Tensor]], Mapping[str, tf.Tensor]]
Results = dict[str, tf.Tensor]

WINDOWS_AT_ONCE = 16  # Few enough to stay in a CPU's cache, which also bounds memory.
# oneDNN generates code for each shape that it meets, which takes longer than an answer does.
LENGTH_STEP = 16


def _screen(texts: tf.Tensor, limit: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Blanks unusable rows and says why. An assertion would fail other callers' rows too."""
    too_long = tf.strings.length(texts, unit="UTF8_CHAR") > limit
    texts = tf.where(too_long, "", texts)
    invalid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8") != texts
    status = tf.where(too_long, "too_long", tf.where(invalid, "invalid_utf8", "ok"))
    return tf.where(invalid, "", texts), status


def token_rows(tokens: Tokens, firsts: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Runs of tokens as a network's input, `[runs, 1 + longest or more, ROW_WIDTH]`."""
    longest = tf.reduce_max(lengths)
    # With no token at all there is nothing to gather from, so then nothing is rounded up.
    places = tf.range(tf.sign(longest) * (longest + -(1 + longest) % LENGTH_STEP))
    is_token = places < lengths[:, None]
    word_ids = tf.gather(tokens.word_ids, tf.where(is_token, firsts[:, None] + places, 0))
    rows = tf.gather(tokens.rows, word_ids) * tf.cast(is_token, tf.int32)[:, :, None]
    return tf.pad(rows, [[0, 0], [1, 0], [0, 0]])


def find_spans(
    network: Network,
    tokenizer: Tokenizer,
    settings: TextSettings,
    questions: tf.Tensor,
    contexts: tf.Tensor,
    k: tf.Tensor,
) -> Results:
    """The best K spans for each question, before any decision to abstain.

    Returns `start`, `end` and `margins` as `[N, K]`, and `total` (see `decoding.Spans`) and
    `status` as `[N]`. A missing span has end 0.
    """
    distinct, text_ids = tf.unique(contexts)  # A passage is tokenised once for all its questions.
    distinct, context_status = _screen(distinct, limits.MAX_CONTEXT_CHARACTERS)
    questions, status = _screen(questions, limits.MAX_QUESTION_CHARACTERS)
    tokens = tokenizer(tf.concat([distinct, questions], 0))
    firsts, lengths = tokens.splits[:-1], tokens.splits[1:] - tokens.splits[:-1]
    context_firsts, context_lengths = tf.gather(firsts, text_ids), tf.gather(lengths, text_ids)
    question_firsts, question_lengths = firsts[tf.size(distinct) :], lengths[tf.size(distinct) :]
    status = tf.where(status == "ok", tf.gather(context_status, text_ids), status)
    status = tf.where(question_lengths > limits.MAX_QUESTION_TOKENS, "too_long", status)
    is_empty = tf.minimum(context_lengths, question_lengths) == 0
    status = tf.where((status == "ok") & is_empty, "empty", status)
    question_lengths = tf.where(status == "ok", question_lengths, 0)
    windows = plan_windows(tf.where(status == "ok", context_lengths, 0), settings)

    def read(batch: tf.Tensor) -> decoding.Spans:
        owners, offsets, sizes, owned_from, owned_to = (tf.gather(f, batch) for f in windows[1:])
        context = token_rows(tokens, tf.gather(context_firsts, owners) + offsets, sizes)
        asked = tf.gather(question_firsts, owners), tf.gather(question_lengths, owners)
        with using_forms(PORTABLE):
            logits = network({"context": context, "question": token_rows(tokens, *asked)})
        start, end = logits["start_logits"], logits["end_logits"]
        spans = decoding.best_in_windows(
            start, end, sizes, owned_from, owned_to, settings.max_answer, k
        )
        shift = offsets[:, None]
        return spans._replace(firsts=spans.firsts + shift, lasts=spans.lasts + shift)

    spans = decoding.best_across_windows(_in_batches(read, windows.lengths, k), windows.splits, k)
    exists = spans.margins > decoding.NO_SPAN

    def offsets_of(table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        rows = tf.where(exists, 1 + context_firsts[:, None] + places, 0)
        return tf.gather(tf.concat([[0], table], 0), rows)

    return {
        "start": offsets_of(tokens.starts, spans.firsts),
        "end": offsets_of(tokens.ends, spans.lasts),
        "margins": spans.margins,
        "total": spans.total,
        "status": status,
    }


def _in_batches(
    read: Callable[[tf.Tensor], decoding.Spans], lengths: tf.Tensor, k: tf.Tensor
) -> decoding.Spans:
    """Reads windows in batches of like length, so that little of the work is padding."""
    order = tf.argsort(lengths, stable=True)
    bounds = tf.concat([tf.range(0, tf.size(order), WINDOWS_AT_ONCE), [tf.size(order)]], 0)
    count = tf.size(bounds) - 1
    no_places = tf.zeros([0, k], tf.int32)
    nothing = decoding.Spans(tf.zeros([0, k]), no_places, no_places, tf.zeros([0]))
    # The first entry of each array gives it a shape when there are no windows at all.
    arrays = [
        tf.TensorArray(empty.dtype, count + 1, infer_shape=False).write(0, empty)
        for empty in nothing
    ]

    def step(index: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple:
        spans = read(order[bounds[index] : bounds[index + 1]])
        return index + 1, [
            a.write(index + 1, field) for a, field in zip(arrays, spans, strict=True)
        ]

    _, arrays = tf.while_loop(
        lambda index, _: index < count, step, (0, arrays), parallel_iterations=4
    )
    original_order = tf.math.invert_permutation(order)
    return decoding.Spans(
        *(
            tf.ensure_shape(tf.gather(array.concat(), original_order), [None] * empty.shape.rank)
            for array, empty in zip(arrays, nothing, strict=True)
        )
    )


def merge_documents(spans: Results, k: int) -> tuple[Results, tf.Tensor]:
    """One row of spans from several documents' rows, and the document of each span."""
    cells = tf.reshape(tf.range(tf.size(spans["margins"])), [-1, k])
    rows = decoding.Spans(spans["margins"], cells, cells, spans["total"])
    best = decoding.best_across_windows(rows, tf.stack([0, tf.shape(cells)[0]]), k)
    merged = {
        name: tf.gather(tf.reshape(spans[name], [-1]), best.firsts) for name in ("start", "end")
    }
    return {**merged, "margins": best.margins, "total": best.total}, best.firsts[0] // k


def evidence_of(spans: Results) -> tf.Tensor:
    """Log odds of the best span against no answer, `[N]`.

    Start and end each vote on whether there is an answer, so a margin counts the evidence twice.
    """
    return spans["margins"][:, 0] / 2


def decide(spans: Results, threshold: float, sharpness: float) -> Results:
    """Ranks `[N, K]` answers. When the evidence is too weak, no answer (0, 0) comes first."""
    evidence = evidence_of(spans)[:, None]
    abstains = (evidence <= threshold) | (spans["end"][:, :1] == 0)
    no_answer = tf.sigmoid(sharpness * (threshold - evidence))
    shares = tf.where(spans["end"] > 0, tf.exp(spans["margins"] - spans["total"][:, None]), 0.0)
    scores = tf.sigmoid(sharpness * (evidence - threshold)) * shares

    def ranked(field: tf.Tensor, for_no_answer: tf.Tensor) -> tf.Tensor:
        return tf.where(abstains, tf.concat([for_no_answer, field[:, :-1]], 1), field)

    zeros = tf.zeros_like(no_answer, tf.int32)
    return {
        "start": ranked(spans["start"], zeros),
        "end": ranked(spans["end"], zeros),
        "score": ranked(scores, no_answer),
        "no_answer_probability": no_answer + tf.zeros_like(scores),
    }
