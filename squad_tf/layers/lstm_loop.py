"""The sequential part of an LSTM, for both directions at once, with its gradient written out.

Automatic differentiation would add to the recurrent kernel's gradient at every step. Here that is
one large product after the loop, and XLA gets loops of a size that it knows.

Axes: T time, 2 directions, B batch, U units. Gates are in Keras's order.
"""

from collections.abc import Callable

from keras import ops

from squad_tf.layers.masks import Tensor

Pair = tuple[Tensor, Tensor]


def _activate(gates: Tensor) -> tuple[Tensor, ...]:
    write, keep, candidate, read = ops.split(gates, 4, axis=-1)
    return ops.sigmoid(write), ops.sigmoid(keep), ops.tanh(candidate), ops.sigmoid(read)


def _forward(from_input: Tensor, recurrent: Tensor, keep_gates: bool) -> tuple[Tensor, ...]:
    """Every step's output and cell `[T, 2, B, U]` and, if wanted, its gates before activation."""

    def step(state: tuple[Tensor, ...], inputs: Tensor) -> tuple[tuple, tuple]:
        gates = inputs + ops.matmul(state[0], recurrent)
        write, keep, candidate, read = _activate(gates)
        cell = keep * state[1] + write * candidate
        state = (read * ops.tanh(cell), cell, gates)[: len(state)]
        return state, state

    no_gates = ops.zeros_like(from_input[0])
    zeros = no_gates[:, :, : recurrent.shape[1]]
    return ops.scan(step, (zeros, zeros, no_gates)[: 2 + keep_gates], from_input)[1]


def _one_step_earlier(sequence: Tensor) -> Tensor:
    return ops.concatenate([ops.zeros_like(sequence[:1]), sequence[:-1]], axis=0)


def _gate_gradients(upstream: Tensor, cells: Tensor, gates: Tensor, recurrent: Tensor) -> Tensor:
    """Backpropagation through time, `[T, 2, B, 4U]`."""
    units, transposed = recurrent.shape[1], ops.swapaxes(recurrent, 1, 2)

    def step(later: Pair, saved: Tensor) -> tuple[Pair, Pair]:
        d_output, cell, earlier_cell, gates = ops.split(saved, [units, 2 * units, 3 * units], -1)
        write, keep, candidate, read = _activate(gates)
        squashed = ops.tanh(cell)
        d_output += ops.matmul(later[0], transposed)
        d_cell = later[1] + d_output * read * (1 - squashed * squashed)
        d_gates = [
            d_cell * candidate * write * (1 - write),
            d_cell * earlier_cell * keep * (1 - keep),
            d_cell * write * (1 - candidate * candidate),
            d_output * squashed * read * (1 - read),
        ]
        state = ops.concatenate(d_gates, axis=-1), d_cell * keep
        return state, state

    start = ops.zeros_like(gates[0]), ops.zeros_like(cells[0])
    # As one tensor: on TensorFlow, Keras cannot scan over several whose length is unknown.
    saved = ops.concatenate([upstream, cells, _one_step_earlier(cells), gates], axis=-1)
    return ops.scan(step, start, saved, reverse=True)[1][0]


@ops.custom_gradient
def _with_gradient(from_input: Tensor, recurrent: Tensor) -> tuple[Tensor, Callable]:
    outputs, cells, gates = _forward(from_input, recurrent, keep_gates=True)

    def gradient(*args: Tensor, upstream: Tensor = None) -> Pair:
        d_gates = _gate_gradients(
            args[0] if upstream is None else upstream, cells, gates, recurrent
        )
        return d_gates, ops.einsum("tdbu,tdbg->dug", _one_step_earlier(outputs), d_gates)

    return outputs, gradient


def run_lstm(from_input: Tensor, recurrent: Tensor, training: bool) -> Tensor:
    """The input's share of the gates `[T, 2, B, 4U]` and kernels `[2, U, 4U]` to `[T, 2, B, U]`."""
    if training:
        return _with_gradient(from_input, recurrent)
    return _forward(from_input, recurrent, keep_gates=False)[0]
