"""Holds dpnp against NumPy. It runs in an environment of its own, and knows nothing of spirkit."""

import dpnp
import numpy as np

RANDOM = np.random.default_rng(0)
CALLS = {
    "add": lambda m, x: x + x[::-1],
    "multiply": lambda m, x: x * x,
    "sin": lambda m, x: m.sin(x.astype("f8")),
    "where": lambda m, x: m.where(x > 0, x, -x),
    "broadcast": lambda m, x: x.reshape(10, -1) - x[: x.size // 10],
    "sum": lambda m, x: x.sum(),
    "sum of rows": lambda m, x: x.reshape(10, -1).sum(axis=1),
    "sum of columns": lambda m, x: x.reshape(-1, 10).sum(axis=0),
    "prod": lambda m, x: (x[:5000] // 1000 * 2 + 1).prod(),
    "max": lambda m, x: x.max(),
    "min of rows": lambda m, x: x.reshape(10, -1).min(axis=1),
    "argmax": lambda m, x: x.argmax(),
    "any": lambda m, x: (x > 98).any(),
    "dot": lambda m, x: m.vecdot(x, x // 50),
    "cumsum": lambda m, x: x.cumsum(),
    "cumsum of rows": lambda m, x: x.reshape(10, -1).cumsum(axis=1),
    "nonzero": lambda m, x: x[x > 0],
    "sort": lambda m, x: m.sort(x),
    "merge sort": lambda m, x: m.sort(x, kind="mergesort"),
    "radix sort": lambda m, x: m.sort(x, kind="radixsort" if m is dpnp else None),
    "argsort": lambda m, x: m.argsort(x, stable=True),
}

wrong = []
for dtype, size in (("f4", 1000), ("i4", 70_000), ("f8", 70_000), ("i2", 5000)):
    given = RANDOM.integers(-99, 100, size).astype(dtype)
    for name, call in CALLS.items():
        got, expected = dpnp.asnumpy(call(dpnp, dpnp.asarray(given))), call(np, given)
        if got.shape != expected.shape or not np.allclose(got, expected, 1e-12, 0):
            wrong.append((name, dtype))
print("wrong:", wrong)
