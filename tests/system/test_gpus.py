import pytest

from local_inference.system.gpus import Gpu, gpus_in_use

GB = 2**30
INTEGRATED = Gpu("Vulkan0", "Iris Xe", 12 * GB, 16 * GB, True, "0000:00:02.0")
CARD = Gpu("Vulkan1", "MX450", 1 * GB, 2 * GB, False, "0000:01:00.0")
SAME_CARD = CARD._replace(name="CUDA0")
SECOND_CARD = CARD._replace(name="Vulkan2", address="0000:02:00.0")
UNPLACED = [CARD._replace(address=None), SECOND_CARD._replace(address=None)]


@pytest.mark.parametrize(
    ("found", "used"),
    [
        ([INTEGRATED, CARD], [CARD]),
        ([INTEGRATED], [INTEGRATED]),
        ([INTEGRATED, INTEGRATED._replace(name="SYCL0")], [INTEGRATED]),
        ([SAME_CARD, INTEGRATED, CARD, SECOND_CARD], [SAME_CARD, SECOND_CARD]),
        (UNPLACED, UNPLACED),
        ([], []),
    ],
)
def test_only_the_gpus_that_llama_cpp_uses_count(found, used):
    assert gpus_in_use(found) == used
