"""Scores and reports. Nothing here needs TensorFlow."""
