"""Trains a reader with `model.fit` and exports it: python pipelines/fit.py DATA EXPORT."""

import sys

import squad_tf

data = squad_tf.PreparedData(sys.argv[1])
train = data.dataset("train", batch_size=32)
model = squad_tf.build_model("qanet_small", data)
model.compile(optimizer=squad_tf.build_optimizer(steps=len(train)))
model.fit(train, epochs=1, callbacks=[squad_tf.DevScores(data.dev)])
print(model.export(sys.argv[2]))
