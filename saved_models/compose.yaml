# First: squad-tf export --out saved_models/reader
services:
  reader:
    image: tensorflow/serving:2.20.0
    command:
      - --model_config_file=/models/models.config
      - --enable_batching
      - --batching_parameters_file=/models/batching.config
    # TF Serving has no authentication, so only this machine may reach it.
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - ./:/models:ro
