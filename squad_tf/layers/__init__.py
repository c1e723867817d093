"""The layers that networks share. They use `keras.ops` only, so any back end can run them."""

from squad_tf.layers.attention import Coattention, ContextQueryAttention
from squad_tf.layers.calibration import Calibration
from squad_tf.layers.dense import Dense
from squad_tf.layers.dropout import ChannelDropout
from squad_tf.layers.dynamic_decoder import DynamicDecoder
from squad_tf.layers.embeddings import CharacterCNN, CommonWords, Highway, WordShapes, WordVectors
from squad_tf.layers.encoder import Convolution, Encoder, LayerNorm, Residual
from squad_tf.layers.masks import TokenMask, masked_softmax
from squad_tf.layers.matching import MatchFeatures
from squad_tf.layers.nearness import Nearness
from squad_tf.layers.pointers import Pointer
from squad_tf.layers.recurrent import BiLSTM
from squad_tf.layers.verifier import CrossCheck, Verdict

__all__ = [
    "BiLSTM",
    "Calibration",
    "ChannelDropout",
    "CharacterCNN",
    "Coattention",
    "CommonWords",
    "ContextQueryAttention",
    "Convolution",
    "CrossCheck",
    "Dense",
    "DynamicDecoder",
    "Encoder",
    "Highway",
    "LayerNorm",
    "MatchFeatures",
    "Nearness",
    "Pointer",
    "Residual",
    "TokenMask",
    "Verdict",
    "WordShapes",
    "WordVectors",
    "masked_softmax",
]
