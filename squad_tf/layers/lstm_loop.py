"""The sequential part of an LSTM, with its gradient written out.

Automatic differentiation would add to the recurrent kernel's gradient at every step. Here that is
one large product after the loop.

Axes: T time, B batch, U units. Gates are in Keras's order.
"""

from collections.abc import Callable

from keras import ops

from squad_tf.layers.masks import Tensor

Pair = tuple[Tensor, Tensor]


def _scan(step: Callable, state: tuple, like: Tensor, reverse: bool) -> tuple[Tensor, ...]:
    """Every state that `step(state, time)` passes through. Given times, a step copies nothing."""
    times = ops.arange(ops.shape(like)[0], dtype="int32")
    return ops.scan(lambda state, time: (step(state, time),) * 2, state, times, reverse=reverse)[1]


def _activate(gates: Tensor) -> tuple[Tensor, ...]:
    write, keep, candidate, read = ops.split(gates, 4, axis=-1)
    return ops.sigmoid(write), ops.sigmoid(keep), ops.tanh(candidate), ops.sigmoid(read)


def _forward(from_input: Tensor, recurrent: Tensor, reverse: bool, keep_gates: bool) -> tuple:
    """Every step's output and cell `[T, B, U]` and, if wanted, its gates before activation."""

    def step(state: tuple[Tensor, ...], time: Tensor) -> tuple[Tensor, ...]:
        gates = ops.matmul(state[0], recurrent) + from_input[time]
        write, keep, candidate, read = _activate(gates)
        cell = keep * state[1] + write * candidate
        return (read * ops.tanh(cell), cell, gates)[: len(state)]

    no_gates = ops.zeros_like(from_input[0])
    zeros = no_gates[:, : recurrent.shape[0]]
    return _scan(step, (zeros, zeros, no_gates)[: 2 + keep_gates], from_input, reverse)


def _one_step_earlier(sequence: Tensor, reverse: bool) -> Tensor:
    zeros = ops.zeros_like(sequence[:1])
    return ops.concatenate([sequence[1:], zeros] if reverse else [zeros, sequence[:-1]], axis=0)


def _gate_gradients(
    upstream: Tensor, cells: Tensor, gates: Tensor, recurrent: Tensor, reverse: bool
) -> Tensor:
    """Backpropagation through time, `[T, B, 4U]`."""
    transposed, earlier_cells = ops.transpose(recurrent), _one_step_earlier(cells, reverse)

    def step(later: Pair, time: Tensor) -> Pair:
        write, keep, candidate, read = _activate(gates[time])
        squashed = ops.tanh(cells[time])
        d_output = ops.matmul(later[0], transposed) + upstream[time]
        d_cell = later[1] + d_output * read * (1 - squashed * squashed)
        d_written, d_earlier_cell = d_cell * write, d_cell * keep
        d_gates = [
            d_written * candidate * (1 - write),
            d_earlier_cell * earlier_cells[time] * (1 - keep),
            d_written * (1 - candidate * candidate),
            d_output * read * squashed * (1 - read),
        ]
        return ops.concatenate(d_gates, axis=-1), d_earlier_cell

    return _scan(step, (ops.zeros_like(gates[0]), ops.zeros_like(cells[0])), gates, not reverse)[0]


def run_lstm(from_input: Tensor, recurrent: Tensor, reverse: bool, training: bool) -> Tensor:
    """The input's share of the gates `[T, B, 4U]` and the kernel `[U, 4U]` to `[T, B, U]`."""
    if not training:
        return _forward(from_input, recurrent, reverse, keep_gates=False)[0]
    units = recurrent.shape[0]

    @ops.custom_gradient
    def with_gradient(from_input: Tensor, recurrent: Tensor) -> tuple[Tensor, Callable]:
        outputs, cells, gates = _forward(from_input, recurrent, reverse, keep_gates=True)

        def gradient(*args: Tensor, upstream: Tensor = None) -> Pair:
            upstream = args[0] if upstream is None else upstream  # Back ends pass it differently.
            d_gates = _gate_gradients(upstream, cells, gates, recurrent, reverse)
            earlier = ops.reshape(_one_step_earlier(outputs, reverse), (-1, units))  # [T * B, U]
            return d_gates, ops.transpose(earlier) @ ops.reshape(d_gates, (-1, 4 * units))

        return outputs, gradient

    return with_gradient(from_input, recurrent)
