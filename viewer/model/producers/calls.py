"""The runtime and driver calls: which launch, which wait, and which allocate."""

from typing import Final

from viewer.base import patterns

KERNEL_LAUNCH: Final = patterns.lazy(
    r"(?:cuda|cu|hip|musa)(?:Ext)?(?:Module)?(?:Launch(?:Cooperative)?Kernel|GraphLaunch)\w*"
    r"|(?:ur|pi)EnqueueKernelLaunch\w*"
)
GRAPH_LAUNCH: Final = patterns.lazy(r"Graph")
CAPTURE_EDGE: Final = patterns.lazy(r"\w+Stream(?:Begin|End)Capture\w*")
DEVICE_SYNCHRONIZE: Final = patterns.lazy(r"(?:Device|Ctx|Thread)Synchronize")
STREAM_SYNCHRONIZE: Final = patterns.lazy(r"StreamSynchronize|synchronizeStream")
EVENT_SYNCHRONIZE: Final = patterns.lazy(r"Event(?:Host)?Synchronize|synchronizeEvent")
SYNCHRONIZE: Final = patterns.lazy(r"[Ss]ynchronize")
STREAM_WAIT: Final = patterns.lazy(r"StreamWaitEvent")
# The host waits in these until the device has caught up. CUDA's copies between GPUs do not wait.
BLOCKING_CALL: Final = patterns.lazy(
    r"(?:Stream|Device|Ctx|Thread|Event|EventHost)Synchronize|synchronize(?:Stream|Device|Event)"
    r"|(?:ur|pi)(?:QueueFinish|Events?Wait)"
    r"|^(?!cu(?:da)?Memcpy(?:DtoD|Peer))"
    r"[a-z]+(?:Memcpy(?:[23]D|Peer|[DH]to[DH]|WithStream)?|(?:Mem)?Free)(?:_v\d+|_pt[ds][sz])*$"
)
ALLOCATOR_CALL: Final = patterns.lazy(
    r"[a-z]+(?:Malloc|Free|HostAlloc|Host(?:Malloc|Free|Register)|(?:Malloc|Free)Host"
    r"|Mem(?:Alloc|Free|Create|Release|Map|Unmap|SetAccess))(?:_v\d+)?$"
)
PINNED_ALLOCATOR_CALL: Final = patterns.lazy(r"Host")  # the allocator calls for host memory
FREE_CALL: Final = patterns.lazy(r"[a-z]+Free(?:_v\d+)?$")
NVIDIA_CALL: Final = patterns.lazy(r"cu(?:da)?[A-Z]")
CALL_OF_RUNTIME_WITH_GRAPHS: Final = patterns.lazy(r"(?:cu|cuda|hip)[A-Z]")
GRAPH_REPLAY: Final = patterns.lazy(r"\w+GraphLaunch")
# ROCm does not say whether host memory is pinned.
COPY_OF_UNSTATED_MEMORY: Final = patterns.lazy(r"\(Host -> Device\)|\(Device -> Host\)")
PAGEABLE_COPY: Final = patterns.lazy(r"Pageable")
HOST_DEVICE_COPY: Final = patterns.lazy(
    r"HtoD|DtoH|HostToDevice|DeviceToHost|\b(?:H2D|D2H|M2D|D2M)\b"
)
DEVICE_TO_DEVICE_COPY: Final = patterns.lazy(r"DtoD|PtoP")
COPY_TO_PAGEABLE: Final = patterns.lazy(r"-> Pageable")
COPY_TO_DEVICE: Final = patterns.lazy(r"HtoD|HostToDevice|\bH2D\b")
COPY_TO_HOST: Final = patterns.lazy(r"DtoH|DeviceToHost|\bD2H\b")
PEER_COPY: Final = "PtoP"
HIP_CALL: Final = "hip"
