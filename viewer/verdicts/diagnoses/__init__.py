"""The causes of lost time, one in each file. They are no findings, and do not change `check`."""

from viewer.verdicts.diagnoses import (
    allocator_churn,
    compiling,
    data_loading,
    device_unavailable,
    exposed_communication,
    float32_matmul,
    garbage_collection,
    host_sync,
    launch_bound,
    layout_conversion,
    pageable_copy,
    unaligned_matmul,
)

CAUSES = (
    launch_bound.CAUSE,
    data_loading.CAUSE,
    host_sync.CAUSE,
    exposed_communication.CAUSE,
    device_unavailable.CAUSE,
    pageable_copy.CAUSE,
    layout_conversion.CAUSE,
    float32_matmul.CAUSE,
    unaligned_matmul.CAUSE,
    allocator_churn.CAUSE,
    compiling.CAUSE,
    garbage_collection.CAUSE,
)
