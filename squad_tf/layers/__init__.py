"""The layers that networks share. They use `keras.ops` only, so any back end can run them."""

from squad_tf.layers.attention import Coattention, ContextQueryAttention
from squad_tf.layers.calibration import Calibration
from squad_tf.layers.dense import Dense
from squad_tf.layers.dropout import ChannelDropout
from squad_tf.layers.dynamic_decoder import DynamicDecoder
from squad_tf.layers.embeddings import CharacterCNN, Highway, WordShapes, WordVectors
from squad_tf.layers.encoder import Encoder, LayerNorm
from squad_tf.layers.masks import TokenMask, masked_softmax
from squad_tf.layers.matching import MatchFeatures
from squad_tf.layers.pointers import Pointer
from squad_tf.layers.recurrent import BiLSTM

__all__ = [
    "BiLSTM",
    "Calibration",
    "ChannelDropout",
    "CharacterCNN",
    "Coattention",
    "ContextQueryAttention",
    "Dense",
    "DynamicDecoder",
    "Encoder",
    "Highway",
    "LayerNorm",
    "MatchFeatures",
    "Pointer",
    "TokenMask",
    "WordShapes",
    "WordVectors",
    "masked_softmax",
]
