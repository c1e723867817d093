"""Trains a reader with `model.fit` and exports it: python pipelines/fit.py DATA EXPORT."""

import sys

import squad_tf

data = squad_tf.PreparedData(sys.argv[1])
excerpts, whole = data.dataset("train", excerpts=True), data.dataset("train")
last_steps = len(whole) // 4
model = squad_tf.build_model("qanet_small", data)
model.compile(optimizer=squad_tf.build_optimizer(steps=2 * len(excerpts) + last_steps))
model.fit(excerpts, epochs=2)
model.fit(whole.take(last_steps), callbacks=[squad_tf.DevScores(data.dev)])
print(model.export(sys.argv[2]))
