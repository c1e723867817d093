"""Span decoding, the Reader and SavedModel export."""
