"""deepset/tinyroberta-squad2 as a contender: python benchmarks/peer.py DEV bfloat16|int8 BATCH.

Needs `pip install torch transformers onnx onnxruntime`. The peer gets length-sorted batches, cuts
passages at 384 tokens and is not charged for finding spans, all of which favour it.
"""

import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from rounds import Figures, Round, sample, seconds, serve

MODEL = "deepset/tinyroberta-squad2"
QUESTIONS = 100
INPUTS = ("input_ids", "attention_mask")


def quantised(model: torch.nn.Module, batch: Any) -> Callable[..., Any]:
    """The model in ONNX Runtime with 8-bit weights."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as scratch:
        full, small = str(Path(scratch, "full.onnx")), str(Path(scratch, "int8.onnx"))
        axes = dict.fromkeys(INPUTS, {0: "batch", 1: "tokens"})
        inputs = tuple(batch[name] for name in INPUTS)
        torch.onnx.export(
            model, inputs, full, input_names=[*INPUTS], dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(full, small)
        session = onnxruntime.InferenceSession(small)
    return lambda **batch: session.run(None, {name: batch[name].numpy() for name in INPUTS})


def measure(path: str, precision: str, batch_size: int) -> Round:
    """Throughput, and the median time of a batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(MODEL).eval()

    def encode(batch: list) -> Any:
        texts = [e.question for e in batch], [e.context for e in batch]
        return tokenizer(*texts, padding=True, truncation=True, max_length=384, return_tensors="pt")

    examples = sorted(sample(path, QUESTIONS, run=1), key=lambda e: encode([e]).input_ids.numel())
    run = quantised(model, encode(examples[:2])) if precision == "int8" else model.bfloat16()
    batches = [examples[i : i + batch_size] for i in range(0, len(examples), batch_size)]

    @torch.inference_mode()
    def one_round() -> Figures:
        times = [seconds(lambda batch: run(**encode(batch)), batch) for batch in batches]
        return {"questions/s": len(examples) / sum(times), "ms": 1000 * statistics.median(times)}

    return one_round


if __name__ == "__main__":
    serve(measure(sys.argv[1], sys.argv[2], int(sys.argv[3])))
