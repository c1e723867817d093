"""Which of two equal forms a layer takes, since the faster one depends on how it will be run."""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator

from squad_tf.layers.masks import Tensor


@dataclasses.dataclass(frozen=True)
class Forms:
    """The defaults are the plain forms, which run on any back end and device."""

    # XLA's own depthwise convolution is many times slower on a CPU than shifted products.
    shifted_depthwise: bool = False
    # cuDNN's LSTM is the fastest on a GPU, but neither XLA nor a CPU server can run it.
    cudnn: bool = False
    # Gives a matrix's distinct rows, and where each row is among them. What depends on one word
    # alone is then worked out once a word. XLA cannot, since it must know every shape beforehand.
    distinct_rows: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None


_FORMS = contextvars.ContextVar("forms", default=Forms())  # noqa: B039 (Forms is frozen)


def current_forms() -> Forms:
    """The forms in force where a layer is being called or traced."""
    return _FORMS.get()


@contextlib.contextmanager
def using_forms(forms: Forms) -> Iterator[None]:
    """Sets the forms for layers called or traced inside the block, in this thread."""
    token = _FORMS.set(forms)
    try:
        yield
    finally:
        _FORMS.reset(token)
