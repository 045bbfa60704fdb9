"""The frames, keys and words of memory snapshots."""

from typing import Final

from viewer.base import patterns
from viewer.model.producers.keys import FORMAT_KEYS

# This name works in every version, and PYTORCH_ALLOC_CONF is ignored wherever it is set.
EXPANDABLE_SEGMENTS: Final = "add expandable_segments:True to PYTORCH_CUDA_ALLOC_CONF"
BACKWARD_NODE: Final = patterns.lazy(
    r"::(\w+Backward\d*|AccumulateGrad|CopyBackwards|CopySlices)(?:::|_apply|$)"
)
OP_CALL: Final = patterns.lazy(r"at::_ops::(\w+)::call")
ALLOCATOR_FRAME: Final = patterns.lazy(
    r"unwind|CapturedTraceback|gather_with_cpp|Allocator|^\?\?$|empty_"
)
# What "file: function" says the memory is for.
USE_SIGNS: Final = {
    "OPTIMIZER": patterns.lazy(r"[/\\]optim(?:izers?)?[/\\]|^optim[/\\]|optimizer\.py: step$"),
    "GRADIENTS": patterns.lazy(
        r"torch::autograd::Engine|Backward\d*::apply|AccumulateGrad|: _?(?:engine_run_)?backward$"
    ),
    "ACTIVATIONS": patterns.lazy(r": (?:forward|_call_impl)$"),
    "WEIGHTS": patterns.lazy(
        r"nn[/\\]modules[/\\].*: (?:__init__|_apply)$|: (?:load_state_dict|from_pretrained)$"
        r"|: (?:\w*_)?(?:init|initiali[sz]e|load|create|reset)_(?:\w+_)?(?:weight|param)\w*$"
        r"|: _?(?:weights?_(?:init|loader)\w*|load_model|process_weights_after_loading)$"
    ),
}

# A snapshot's keys that hold numbers, and the words that its other keys and values can be.
SNAPSHOT_NUMBERS: Final = {
    *("device", "address", "addr", "size", "total_size", "allocated_size", "active_size"),
    *("requested_size", "real_size", "stream", "time_us", "device_free", "line", "is_expandable"),
    *("segment_pool_id", "pool_id", "expandable_segments", "max_split_size"),
    *("garbage_collection_threshold", "trace_alloc_overflowed", "trace_alloc_max_entries"),
}
SNAPSHOT_WORDS: Final = {
    *FORMAT_KEYS,
    *SNAPSHOT_NUMBERS,
    *("action", "state", "stage", "segment_type", "blocks", "frames", "history"),
    *("name", "filename"),
    *("alloc", "free", "free_requested", "free_completed", "segment_alloc", "segment_free"),
    *("segment_map", "segment_unmap", "oom", "snapshot", "user_defined", "annotate"),
    *("active_allocated", "inactive", "active_pending_free", "active_awaiting_free"),
    *("small", "large", "START", "END"),
}
