"""Quorum under label-studio-ml's runner: `label-studio-ml start examples/label-studio-ml --port 9090`."""

import argparse

from label_studio_ml.api import init_app

from quorum_plugins.ml_backend import QuorumModel

app = init_app(model_class=QuorumModel)

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=9090)
    app.run(**vars(parser.parse_args()))
