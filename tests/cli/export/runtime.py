"""Runs an export with ONNX Runtime, and prints as JSON how far `predict` is from it.

usage: runtime.py DIR PREDICTIONS.jsonl [FEATURES.npy]

The images must be RGB, and have the model's size already, so that no resizing differs.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from PIL import Image


def run(file: Path, images: Any) -> Any:
    """The first output, for a batch of one image and then for a batch of all the others."""
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    batches = (images[:1], images[1:])
    return np.concatenate([session.run(None, {"images": batch})[0] for batch in batches])


def main(folder: Path, predictions: Path, features: Path | None = None) -> None:
    model = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    lines = [json.loads(line) for line in predictions.read_text(encoding="utf-8").splitlines()]
    pixels = np.stack([np.asarray(Image.open(line["file"])) for line in lines])
    if model["input"]["channels"] == 1:
        # Pillow's own grey has these shares in 16 bits, which moves a few pixels by one level.
        pixels = (pixels @ np.array([[299], [587], [114]]) + 500) // 1000
    images = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255

    found = {}
    if model["classifier"]:
        shares = run(folder / "classifier.onnx", images)
        found["labels"] = [model["classes"][best] for best in shares.argmax(axis=1)]
        found["probabilities"] = shares.max(axis=1).tolist()
    if features:
        expected, written = run(folder / "encoder.onnx", images), np.load(features)
        found["shapes"] = [expected.shape, written.shape]
        found["largest"] = expected.max().item()
        found["difference"] = np.abs(expected - written).max().item()
    print(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
