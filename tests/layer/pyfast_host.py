"""Runs six of pyfast's image operations, and saves their results in the file that it is given."""

import sys

import fast
import numpy as np

OPERATIONS = {
    "smoothing": lambda: fast.GaussianSmoothing.create(1.5),
    # A linear filter on integers is undefined, and each driver gives something else for it.
    "resizing": lambda: fast.ImageResizer.create(150, 70, 0, dtype is np.float32),
    "gradient": lambda: fast.ImageGradient.create(),
    "threshold": lambda: fast.BinaryThresholding.create(100),
    "inversion": lambda: fast.ImageInverter.create(),
    "sharpening": lambda: fast.ImageSharpening.create(),
}

results = {}
for dtype in (np.uint8, np.float32):
    pixels = np.random.default_rng(0).integers(0, 256, (96, 200, 1)).astype(dtype)
    for name, create in OPERATIONS.items():
        image = create().connect(fast.Image.createFromArray(pixels)).runAndGetOutputData()
        results[f"{name} of {pixels.dtype}"] = np.array(image)
np.savez(sys.argv[1], **results)
