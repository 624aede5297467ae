"""Makes images, and writes them in each form that swarmtune reads."""

import gzip
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]

CLASSES = 10


def images(count: int, height: int, width: int, *channels: int) -> Pixels:
    """Random squares under a little noise. No two are alike, and they compress as photographs do."""
    random = np.random.default_rng(0)
    shape = (count, height // 4, width // 4, *channels)
    pixels = random.integers(0, 248, shape, np.uint8).repeat(4, axis=1).repeat(4, axis=2)
    pixels += random.integers(0, 8, pixels.shape[1:], np.uint8)
    return pixels


def labels(pixels: Pixels) -> Pixels:
    return (np.arange(len(pixels)) % CLASSES).astype(np.uint8)


def write_npz(path: Path, pixels: Pixels) -> None:
    np.savez(path, images=pixels, labels=labels(pixels))


def write_npy(path: Path, pixels: Pixels) -> None:
    np.save(path, pixels / np.float32(255))
    np.save(path.with_stem("labels"), labels(pixels))


def write_idx(path: Path, pixels: Pixels) -> None:
    for file, array in [(path, pixels), (path.with_name("labels-idx1-ubyte.gz"), labels(pixels))]:
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        file.write_bytes(gzip.compress(header + array.tobytes(), compresslevel=1))


def write_csv(path: Path, pixels: Pixels) -> None:
    rows = np.column_stack([labels(pixels), pixels.reshape(len(pixels), -1)])
    header = ",".join(["label", *(f"pixel{index}" for index in range(pixels[0].size))])
    np.savetxt(path, rows, "%d", ",", header=header, comments="")


def write_stl(folder: Path, pixels: Pixels) -> None:
    """STL-10's files, whose labels count from 1."""
    folder.mkdir(parents=True)
    for part, images in zip(["train", "test"], np.array_split(pixels, 2), strict=True):
        images.tofile(folder / f"{part}_X.bin")
        (labels(images) + 1).tofile(folder / f"{part}_y.bin")


def write_files(folder: Path, ending: str, pixels: Pixels) -> None:
    """A folder for each of two classes, and `list.csv` beside the folder."""
    lines = ["file,label"]
    for index, image in enumerate(pixels):
        file = folder / "ab"[index % 2] / f"{index}.{ending}"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(file)
        lines.append(f"{file.relative_to(folder.parent)},{file.parent.name}")
    folder.with_name("list.csv").write_text("\n".join(lines))
