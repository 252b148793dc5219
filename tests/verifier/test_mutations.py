from contextlib import suppress

import pytest
from mutations import mutated_binary, mutated_text
from support import spirv_val

import spirkit
from spirkit.codec.assemble import assemble

BATCH = 500
BATCHES = [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(1, 20))]
# By seed, what spirv-val still objects to after lowering.
KNOWN_MISSES = {
    2249: "SPV_KHR_vulkan_memory_model extension requires SPIR-V version 1.3",
    5198: "Memory Semantics UniformMemory requires capability Shader",
    6326: "VulkanMemoryModelKHR capability must only be specified",
    6663: "SPV_KHR_vulkan_memory_model extension requires SPIR-V version 1.3",
    8853: "Expected Image Operand Lod to be a 32-bit float scalar",
}


def handled(read):
    """The lowered modules, or none if spirkit refuses it. Any other exception fails the test."""
    try:
        module = read()
        str(module)
        spirkit.verify(module)
        lowered = [spirkit.lower(module, strategy=strategy) for strategy in ("native", "buffer")]
    except spirkit.Error:
        return []
    with suppress(spirkit.Error):
        lowered[0].opencl_c()
    return [each.module for each in lowered]


@pytest.mark.parametrize("batch", BATCHES)
def test_what_spirv_val_rejects_is_rejected_or_repaired(batch, record_property):
    invalid, missed = 0, {}
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        data = mutated_binary(seed)
        lowered = handled(lambda data=data: spirkit.load(data))
        if spirv_val(data):
            invalid += 1
            if fault := "".join(map(spirv_val, lowered)):
                missed[seed] = fault
    record_property("invalid", invalid)
    record_property("missed", len(missed))
    assert invalid > BATCH / 2
    known = {seed: fault for seed, fault in KNOWN_MISSES.items() if seed // BATCH == batch}
    assert missed.keys() == known.keys(), missed
    assert all(fault in missed[seed] for seed, fault in known.items())


@pytest.mark.parametrize("batch", BATCHES)
def test_damaged_text_raises_only_spirkit_errors(batch):
    texts = [mutated_text(seed) for seed in range(batch * BATCH, (batch + 1) * BATCH)]
    accepted = [text for text in texts if handled(lambda text=text: spirkit.Module(assemble(text)))]
    assert 0 < len(accepted) < BATCH / 2
