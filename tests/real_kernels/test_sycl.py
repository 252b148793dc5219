"""The SYCL modules of dpnp build on every driver."""

import pytest
import sycl_modules
from support import build_every_kernel

import spirkit

pytestmark = pytest.mark.exhaustive


@pytest.mark.parametrize("number", range(sycl_modules.SAMPLE))
def test_a_module_builds(context, number):
    build_every_kernel(context, spirkit.load(sycl_modules.sample()[number]), "buffer", "auto")
