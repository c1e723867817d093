"""The fit step, optimizers, checkpoints and resumable runs."""
