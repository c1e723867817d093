"""Files to examples, examples to TFRecord shards, shards to tf.data."""
