"""Tokens with offsets, vocabulary, word vectors and windows."""
