"""Cutting text into tokens with offsets, in core TensorFlow ops.

The same graph prepares training data, answers in Python and runs in the SavedModel.
"""

from typing import NamedTuple

import tensorflow as tf

from squad_tf.text import word_rows
from squad_tf.text.characters import TABLE_SIZE, Kind
from squad_tf.text.vocabulary import CONTINUATION, Vocabulary

_MAX_WORD_LENGTH = 64  # Later characters stay in the token but are not described.
_MAX_PIECE_LENGTH = 18
_HASH_BUCKETS = 2**31 - 2


class Tokens(NamedTuple):
    """The tokens of a batch of texts, end to end."""

    splits: tf.Tensor  # [texts + 1]: text i has the tokens from splits[i] up to splits[i + 1]
    starts: tf.Tensor  # [tokens], in code points of the token's own text
    ends: tf.Tensor  # [tokens]
    word_ids: tf.Tensor  # [tokens], into the two fields below
    words: tf.Tensor  # [distinct words]
    rows: tf.Tensor  # [distinct words, ROW_WIDTH]


def encodable(text: str) -> bytes:
    """UTF-8 with one code point for each of `text`'s, even for a lone surrogate."""
    return text.encode("utf-8", "replace")


def segment_ids(splits: tf.Tensor) -> tf.Tensor:
    """The row of each item. `value_rowids` would allocate rows times the longest row."""
    return tf.searchsorted(splits[1:], tf.range(splits[-1]), side="right")


def _true_positions(flags: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(flags)[:, 0], tf.int32)


def _decode(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    splits, codes = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8", Tsplits=tf.int32)
    return codes, splits


def _encode(codes: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=splits, output_encoding="UTF-8"
    )


def _hash(words: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.to_hash_bucket_fast(words, _HASH_BUCKETS), tf.int32) + 1


def _lookup_table(keys: list[str], values: tf.Tensor, default: int | str) -> tf.Module:
    initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(keys, tf.string), values)
    return tf.lookup.StaticHashTable(initializer, default)


class Tokenizer(tf.Module):
    """A token is a run of letters and digits, or one symbol, with the marks that follow it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._splits_words = vocabulary.splits_words
        self._kinds = tf.constant(vocabulary.kinds)
        self._folds = tf.constant(vocabulary.folds)
        self.piece_ids = _lookup_table(vocabulary.pieces, tf.range(len(vocabulary.pieces)) + 1, 0)
        stems = {"": "", **vocabulary.stems}  # A lookup table cannot be empty.
        self.stems = _lookup_table(list(stems), tf.constant(list(stems.values())), "")

    def __call__(self, texts: tf.Tensor) -> Tokens:
        """Tokenises `[texts]` strings of valid UTF-8."""
        codes, text_splits = _decode(texts)
        kinds = self._kinds_of(codes)
        # Marks never move a boundary, so find the boundaries among the other characters.
        bases = _true_positions(kinds != Kind.MARK)
        kinds = tf.gather(kinds, bases)
        text_ids = tf.searchsorted(text_splits[1:], bases, side="right")
        in_word = kinds >= Kind.LETTER
        continues = in_word[1:] & in_word[:-1] & (text_ids[1:] == text_ids[:-1])
        visible = kinds != Kind.SPACE
        count = tf.size(bases)
        opens = visible & ~tf.concat([[False], continues], 0)[:count]
        closes = visible & ~tf.concat([continues, [False]], 0)[:count]
        first, last = _true_positions(opens), _true_positions(closes)

        token_texts = tf.gather(text_ids, first)
        origins = tf.gather(text_splits, token_texts)
        next_bases = tf.gather(tf.concat([bases, [tf.size(codes)]], 0), last + 1)
        ends = tf.minimum(next_bases, tf.gather(text_splits, token_texts + 1))
        spellings = _encode(
            tf.gather(codes, tf.gather(bases, _true_positions(visible))),
            tf.concat([[0], tf.cumsum(last + 1 - first)], 0),
        )
        words, word_ids = tf.unique(spellings)
        return Tokens(
            splits=tf.searchsorted(token_texts, tf.range(tf.size(texts) + 1)),
            starts=tf.gather(bases, first) - origins,
            ends=ends - origins,
            word_ids=word_ids,
            words=words,
            rows=self._describe(words),
        )

    def _kinds_of(self, codes: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(self._kinds, tf.minimum(codes, TABLE_SIZE - 1)), tf.int32)

    def _describe(self, words: tf.Tensor) -> tf.Tensor:
        """The `word_rows` row of each word."""
        codes, splits = _decode(tf.strings.substr(words, 0, _MAX_WORD_LENGTH, unit="UTF8_CHAR"))
        folds = tf.where(  # [characters, MAX_FOLDED_LENGTH]
            codes[:, None] < TABLE_SIZE,
            tf.gather(self._folds, tf.minimum(codes, TABLE_SIZE - 1)),
            tf.pad(codes[:, None], [[0, 0], [0, self._folds.shape[1] - 1]]),
        )
        kept = _true_positions(tf.reshape(folds, [-1]) > 0)
        folded_codes = tf.gather(tf.reshape(folds, [-1]), kept)
        folded_splits = tf.searchsorted(kept, splits * self._folds.shape[1])
        folded = _encode(folded_codes, folded_splits)

        # ASCII keeps its codes, and all other characters share the upper half of the ids.
        half = word_rows.CHARACTER_IDS // 2
        character_ids = tf.RaggedTensor.from_row_splits(
            tf.where(folded_codes < half, folded_codes, half + folded_codes % half),
            folded_splits,
            validate=False,
        ).to_tensor(shape=[None, word_rows.MAX_CHARACTERS])
        hashes = tf.stack([_hash(folded), _hash(self._stem(folded))], 1)
        shapes = self._shapes(folded, self._kinds_of(codes), splits)
        rows = tf.concat([self._pieces(folded), character_ids, hashes, shapes], 1)
        return tf.ensure_shape(rows, [None, word_rows.ROW_WIDTH])

    def _stem(self, folded: tf.Tensor) -> tf.Tensor:
        # A word that the table lacks is most often a name, whose only ending is the plural's.
        singular = tf.strings.regex_replace(folded, r"(...)s$", r"\1")
        stems = singular
        for candidate in (self.stems.lookup(singular), self.stems.lookup(folded)):
            stems = tf.where(candidate != "", candidate, stems)
        return stems

    def _shapes(self, folded: tf.Tensor, kinds: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        counts = tf.math.unsorted_segment_sum(  # [words, kinds]
            tf.one_hot(kinds, len(Kind), dtype=tf.int32), segment_ids(splits), tf.size(folded)
        )
        first, lengths = tf.gather(kinds, splits[:-1]), splits[1:] - splits[:-1]
        shapes = {
            "capitalised": first == Kind.CAPITAL,
            "upper_case": (counts[:, int(Kind.CAPITAL)] == lengths) & (lengths > 1),
            "has_digit": counts[:, int(Kind.DIGIT)] > 0,
            "symbol": first == Kind.SYMBOL,
            "year": tf.strings.regex_full_match(folded, r"(1\d|20)\d\ds?"),
            "full_stop": tf.strings.regex_full_match(folded, "[.?!\u3002]"),
            "initial": tf.strings.regex_full_match(folded, "[a-z]|mrs?|ms|dr|st|vs"),
        }
        return tf.cast(tf.stack([shapes[name] for name in word_rows.SHAPE_NAMES], 1), tf.int32)

    def _pieces(self, folded: tf.Tensor) -> tf.Tensor:
        """Greedy longest-first WordPiece ids, `[words, MAX_PIECES]`."""
        whole = self.piece_ids.lookup(folded)
        pieces = tf.pad(whole[:, None], [[0, 0], [0, word_rows.MAX_PIECES - 1]])
        if not self._splits_words:
            return pieces
        lengths = tf.range(_MAX_PIECE_LENGTH, 0, -1)

        def take_piece(
            column: tf.Tensor, open_rows: tf.Tensor, rest: tf.Tensor, pieces: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            heads = tf.strings.substr(rest[:, None], 0 * lengths, lengths, unit="UTF8_CHAR")
            ids = self.piece_ids.lookup(tf.where(column > 0, CONTINUATION, "") + heads)
            longest = tf.argmax(tf.sign(ids), 1, output_type=tf.int32)  # The first that is known.
            ids = tf.gather(ids, longest, batch_dims=1)
            taken = tf.strings.length(tf.gather(heads, longest, batch_dims=1))
            cells = tf.stack([open_rows, tf.zeros_like(open_rows) + column], 1)
            pieces = tf.tensor_scatter_nd_update(pieces, cells, ids)
            rest = tf.strings.substr(rest, taken, tf.strings.length(rest))
            unfinished = _true_positions((ids > 0) & (rest != ""))
            return column + 1, tf.gather(open_rows, unfinished), tf.gather(rest, unfinished), pieces

        open_rows = _true_positions(whole == 0)
        shapes: tuple[list, ...] = [], [None], [None], [None, word_rows.MAX_PIECES]
        return tf.while_loop(
            lambda column, open_rows, *_: (
                (column < word_rows.MAX_PIECES) & (tf.size(open_rows) > 0)
            ),
            take_piece,
            (tf.constant(0), open_rows, tf.gather(folded, open_rows), pieces),
            shape_invariants=tuple(map(tf.TensorShape, shapes)),
        )[-1]
