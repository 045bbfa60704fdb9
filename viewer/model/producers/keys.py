"""The keys of a trace's header and of its events' `args`."""

import re
from typing import Final

from viewer.model.categories import IdKind, Role

# The ids in `args` that tie events together, the most specific first.
ID_KEYS: Final = {
    "correlation": IdKind.CORRELATION,
    "correlation_id": IdKind.XLA_CORRELATION,
    "External id": IdKind.OWN_ID,
    "external id": IdKind.OWN_ID,
    "Python id": IdKind.OWN_ID,
    "Ev Idx": IdKind.OWN_ID,
}
# The id key that each role usually has. Other roles have "External id".
USUAL_ID_KEYS: Final = {
    **dict.fromkeys([Role.UNKNOWN, Role.LAUNCH, Role.KERNEL, Role.COPY, Role.SYNC], "correlation"),
    Role.PYTHON: "Python id",
    Role.MEMORY: "Ev Idx",
}
# The ids that each process counts from 1, so that a merge must keep them apart.
COUNTED_ID_KEYS: Final = (
    *("correlation", "correlation_id", "External id", "external id"),
    "wait_on_cuda_event_record_corr_id",
)
MEMORY_KEYS: Final = ("Device Type", "Device Id", "Total Allocated", "Total Reserved")
PARENT_FRAME_KEY: Final = "Python parent id"
LAUNCHED_KERNEL_KEY: Final = "kernel"  # ROCm's launch calls name what they launch
# The keys of a sync record's `args`, by our names for them.
WAIT_KEYS: Final = {
    "stream": "stream",
    "other_stream": "wait_on_stream",
    "event": "wait_on_cuda_event_record_corr_id",
}
PROFILER_OPTIONS = "with_stack", "record_shapes", "profile_memory", "with_flops", "with_modules"
HOST_KEY: Final = "host_name"
# The key in a redacted copy's record whose value stands in for the host's name.
CLOCK_KEY: Final = "clock"
LOG_KEYS: Final = ("ERROR", "WARNING")
SHAPE_KEYS: Final = ("Input Dims", "Input dims")
TYPE_KEY: Final = "Input type"
VALUES_KEY: Final = "Concrete Inputs"
BYTES_KEY: Final = "Bytes"
# The ids that tie events together and mean nothing to a reader.
BOOKKEEPING_KEYS: Final = {
    *ID_KEYS,
    PARENT_FRAME_KEY,
    *("Record function id", "Sequence number", "Fwd thread id", "cbid", "Python module id"),
}
ADDRESS_KEY: Final = "Addr"
SEQUENCE_KEY: Final = "Sequence number"
# The keys of a collective's `args`, by our names for them.
COLLECTIVE_KEYS: Final = {
    "name": "Collective name",
    "group": "Process Group Name",
    "ranks": "Process Group Ranks",
    "sequence": "Seq",
    "elements_in": "In msg nelems",
    "elements_out": "Out msg nelems",
    "dtype": "dtype",
    "group_size": "Group size",
    "shapes": SHAPE_KEYS[0],
    "types": TYPE_KEY,
}
# Type names by element size, as collectives and `Input type` write them.
_ELEMENT_BYTES: Final = {
    16: r"ComplexDouble|complex<double>",
    8: r"Double|Long|U?Int64|ComplexFloat|complex<float>|long(?: long)?(?: unsigned)? int"
    r"|(?:unsigned )?__int64",
    4: r"Float|Q?U?Int32|Int|ComplexHalf|complex<c10::Half>|unsigned int",
    2: r"Half|BFloat16|Short|(?:U?Int|Bits)16|short(?: unsigned)? int|unsigned short",
    1: r"Byte|Char|Bool|(?:Q?U?Int|Bits)8|Float8_\w+|Float4_\w+_x2|(?:un)?signed char",
}
FLOAT32_TYPE: Final = "float"
SIXTEEN_BIT_TYPES: Final = ("c10::Half", "c10::BFloat16")
PACKED_FLOAT4_TYPE: Final = "c10::Float4_e2m1fn_x2"  # each element holds two numbers


def plain_type(written: object) -> object:
    """Remove the keywords that the compiler on Windows puts before a type's name."""
    return written.replace("struct ", "").replace("class ", "") if type(written) is str else written


def element_bytes(type_name: str) -> int | None:
    name = type_name.removeprefix("c10::")
    sizes = (size for size, names in _ELEMENT_BYTES.items() if re.fullmatch(names, name, re.I))
    return next(sizes, None)


RECORDING_KEY: Final = "tracemend_recording"  # what `tracemend record` adds to the header
UNPROFILED_STEPS_KEY: Final = "unprofiled_step_ns"
CONVERTED_KEY: Final = "convertedFrom"  # an importer writes the `format` and `version` here
# The top-level keys that analysis tools need. The set of others is open, so redaction drops them.
FORMAT_KEYS: Final = {
    *("schemaVersion", "deviceProperties", "distributedInfo", "baseTimeNanoseconds"),
    *("displayTimeUnit", "record_shapes", "with_stack", "with_flops", "with_modules"),
    *("profile_memory", "cupti_version", "cuda_runtime_version", "cuda_driver_version"),
    *("hip_runtime_version", "hip_driver_version", "roctracer_version"),
    *("rocprofiler-sdk_version", "xpupti_version", "sycl_compiler_version"),
    *("traceEvents", "traceName", "tracemend", RECORDING_KEY, CONVERTED_KEY),
    *("segments", "device_traces", "external_annotations", "allocator_settings"),
    *("host_segments", "host_traces"),
}
