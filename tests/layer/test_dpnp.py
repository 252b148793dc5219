"""dpnp, unchanged, gives NumPy's results when spirkit lowers all its kernels."""

import pytest
from support import ROOT, environment_with
from sycl_modules import VERSION

FLOAT_ATOMICS = [f"AtomicFloat{bits}{kind}EXT" for bits in (32, 64) for kind in ("Add", "MinMax")]


@pytest.fixture(scope="session")
def python(driver):
    """Of an environment with dpnp and Intel's libraries, which take 3 GB."""
    if driver != "intel":
        pytest.skip("dpnp runs only on Intel's runtime")
    return environment_with("dpnp", VERSION)


@pytest.mark.exhaustive
def test_dpnp_equals_numpy(bare, python):
    for route in ("il", "source"):
        for lacks in ([], ["GenericPointer", "Groups", *FLOAT_ATOMICS]):
            layered = bare.layered("--route", route, *(f"--without={each}" for each in lacks))
            done = layered.output(python, ROOT / "tests/layer/dpnp_host.py")
            assert done.stdout.decode().strip() == "wrong: []", (route, lacks)
