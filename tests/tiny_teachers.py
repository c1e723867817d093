"""Hugging Face model folders with a few random weights."""

import string

import numpy as np
import safetensors.numpy

from tests.helpers import write_json

POSITIONS = 66
WORD_PIECES = [
    *"[CLS] [UNK] [SEP] in ink rope why , . ?".split(),
    *string.ascii_lowercase,
    *(f"##{letter}" for letter in string.ascii_lowercase),
]
_MERGES = ["n k", "i n", "Ġ in"]
_WIDTH, _HIDDEN = 8, 136  # A kernel of under 1,024 weights is never quantised.


def _byte_vocabulary():
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    letters = [chr(byte if byte in shown else 256 + hidden.index(byte)) for byte in range(256)]
    return ["<s>", "<pad>", "</s>", *letters, *(merge.replace(" ", "") for merge in _MERGES)]


def write(folder, family, seed=0):
    """Writes a two-layer, two-head `bert` or `roberta`, and returns the folder."""
    folder.mkdir(exist_ok=True)
    if family == "roberta":
        pieces = _byte_vocabulary()
        write_json(folder / "vocab.json", {piece: index for index, piece in enumerate(pieces)})
        (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *_MERGES]), "utf-8")
    else:
        pieces = WORD_PIECES
        (folder / "vocab.txt").write_text("\n".join(pieces), "utf-8")
    sizes = {"num_attention_heads": 2, "num_hidden_layers": 2, "max_position_embeddings": POSITIONS}
    write_json(folder / "config.json", {"model_type": family, "hidden_act": "gelu", **sizes})

    rows = {"word": len(pieces), "position": POSITIONS, "token_type": 1 + (family == "bert")}
    tables = {f"embeddings.{name}_embeddings": (count, _WIDTH) for name, count in rows.items()}
    block = {f"attention.self.{part}": (_WIDTH, _WIDTH) for part in ("query", "key", "value")} | {
        "attention.output.dense": (_WIDTH, _WIDTH),
        "attention.output.LayerNorm": (_WIDTH,),
        "intermediate.dense": (_HIDDEN, _WIDTH),
        "output.dense": (_WIDTH, _HIDDEN),
        "output.LayerNorm": (_WIDTH,),
    }
    biased = {f"encoder.layer.{i}.{name}": shape for i in range(2) for name, shape in block.items()}
    biased["embeddings.LayerNorm"] = (_WIDTH,)
    shapes = {f"{family}.{name}.weight": shape for name, shape in (tables | biased).items()}
    shapes |= {f"{family}.{name}.bias": shape[:1] for name, shape in biased.items()}
    shapes |= {"qa_outputs.weight": (2, _WIDTH), "qa_outputs.bias": (2,)}
    chance = np.random.default_rng(seed)
    weights = {name: chance.normal(0, 0.5, shape).astype("f4") for name, shape in shapes.items()}
    # Loud blocks, or gains near zero, would give every piece much the same logits.
    for name in weights:
        weights[name] *= 0.5 if "encoder" in name else 1
        weights[name] += name.endswith("LayerNorm.weight")
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder
