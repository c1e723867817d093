"""Times deepset/tinyroberta-squad2: python benchmarks/peer.py DEV bfloat16|int8.

Needs `pip install torch transformers onnx onnxruntime`. The peer gets length-sorted batches, cuts
passages at 384 tokens and is not charged for finding spans, all of which favour it.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from measures import Figures, median_ms, report, seconds, spread_sample

MODEL = "deepset/tinyroberta-squad2"
QUESTIONS = 96
BATCH_SIZE = 8
INPUTS = ("input_ids", "attention_mask")


def quantised(model: torch.nn.Module, sample: Any) -> Callable[..., Any]:
    """The model in ONNX Runtime with 8-bit weights."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as scratch:
        full, small = str(Path(scratch, "full.onnx")), str(Path(scratch, "int8.onnx"))
        axes = dict.fromkeys(INPUTS, {0: "batch", 1: "tokens"})
        inputs = tuple(sample[name] for name in INPUTS)
        torch.onnx.export(model, inputs, full, input_names=INPUTS, dynamic_axes=axes, dynamo=False)
        quantize_dynamic(full, small)
        session = onnxruntime.InferenceSession(small)
    return lambda **batch: session.run(None, {name: batch[name].numpy() for name in INPUTS})


def measure(path: str, precision: str) -> Figures:
    """Throughput in batches, and latency at batch 1."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(MODEL).eval()
    examples = sorted(spread_sample(path, QUESTIONS), key=lambda example: len(example.context))

    def encode(batch: list) -> Any:
        texts = [e.question for e in batch], [e.context for e in batch]
        return tokenizer(*texts, padding=True, truncation=True, max_length=384, return_tensors="pt")

    run = quantised(model, encode(examples[:2])) if precision == "int8" else model.bfloat16()
    batches = [examples[i : i + BATCH_SIZE] for i in range(0, len(examples), BATCH_SIZE)]
    with torch.inference_mode():
        single = median_ms(lambda example: run(**encode([example])), examples[::3])
        taken = seconds(lambda: [run(**encode(batch)) for batch in batches])
    return {"questions/s": len(examples) / taken, "one question, ms": single}


if __name__ == "__main__":
    report(measure(*sys.argv[1:]))
