"""The GPUs that a trace's header lists, and the data sheets of known models."""

import re
from collections import Counter
from typing import Any, Final, NamedTuple

from viewer.base import formatting, patterns
from viewer.model.producers.keys import FLOAT32_TYPE, PACKED_FLOAT4_TYPE, SIXTEEN_BIT_TYPES
from viewer.model.trace import Trace

# The kernels that round float32 to TF32. CUTLASS leaves the type out of such a name.
TF32_ARITHMETIC: Final = patterns.lazy(
    r"tf32|xf32|Cijk\w{10}_S_MX_|tensorop_s\d+(?:gemm|fprop|[dw]grad)(?!\w*f16)", re.I
)


class DataSheet(NamedTuple):
    """A card's limits. Rates are dense TFLOP/s with float32 sums.

    A figure is 0 for a type that the card lacks, and None where no source settles it.
    """

    title: str
    names: str  # a regular expression
    multiprocessors: int  # a MIG slice has its card's name, but fewer SMs
    gigabytes_per_second: float | None
    float32: float | None
    tf32: float | None
    sixteen_bit: float | None
    float8: float | None = None
    float4: float | None = None
    min_gib: int = 0  # for models that differ only in memory size


_V100, _A100 = r"Tesla V100-(?:SXM2|DGXS)-\d+GB", r"(?:NVIDIA )?A100-(?:SXM4-\d+GB|PG5\d\d-\d+)"
# ROCm often gives no name, or a generic one. The number of compute units then settles it.
_UNNAMED = r"|AMD Radeon Graphics|"
_MI250 = r"AMD Instinct MI2[15]0X?(?: ?/ ?MI250)?" + _UNNAMED
_SHEETS = (
    DataSheet("V100 SXM2", _V100, 80, 900, 15.7, 0, 125),
    DataSheet("V100 PCIe", r"Tesla V100-PCIE-\d+GB", 80, 900, 14, 0, 112),
    DataSheet("T4", r"(?:Tesla|NVIDIA) T4", 40, 320, 8.1, 0, 65),
    DataSheet("A10", r"NVIDIA A10", 72, 600, 31.2, 62.5, 125),
    DataSheet("A10G", r"NVIDIA A10G", 80, 600, None, None, None),
    DataSheet("A100 80 GB", _A100, 108, 2039, 19.5, 156, 312, min_gib=60),
    DataSheet("A100 80 GB PCIe", r"NVIDIA A100 80GB PCIe", 108, 1935, 19.5, 156, 312),
    DataSheet("A100 40 GB", _A100 + r"|(?:NVIDIA )?A100-PCIE-40GB", 108, 1555, 19.5, 156, 312),
    DataSheet("A800 80 GB", r"NVIDIA A800-SXM4-80GB", 108, 2039, None, None, 312),
    DataSheet("A800 80 GB PCIe", r"NVIDIA A800 80GB PCIe", 108, 1935, None, None, 312),
    DataSheet("L4", r"NVIDIA L4", 58, 300, 30.3, 60, 121, 242),
    DataSheet("L40S", r"NVIDIA L40S", 142, 864, 91.6, 183, 362, 733),
    DataSheet("H100 SXM", r"NVIDIA H100 80GB HBM3", 132, 3350, 67, 494, 989, 1979),
    DataSheet("H100 PCIe", r"NVIDIA H100 PCIe", 114, 2000, 51, 378, 756, 1513),
    DataSheet("H100 NVL", r"NVIDIA H100 NVL", 132, 3900, 60, 417, 835, 1670),
    # Cards with different kinds of memory have this plain name.
    DataSheet("H100", r"NVIDIA H100", 132, None, 67, 494, 989, 1979),
    DataSheet("H800", r"NVIDIA H800", 132, 3350, None, 494, 989, 1979),
    DataSheet("H20", r"NVIDIA H20", 78, 4022, None, None, 148, 296),
    DataSheet("H20 141 GB", r"NVIDIA H20-3e", 78, 4800, None, None, 148, 296),
    DataSheet("H200", r"NVIDIA H200", 132, 4800, 67, 494, 989, 1979),
    DataSheet("H200 NVL", r"NVIDIA H200 NVL", 132, 4800, 60, 417, 835, 1670),
    DataSheet("GH200", r"NVIDIA GH200 .+", 132, None, 67, None, 989),
    DataSheet("B200", r"NVIDIA B200", 148, 7700, 75, 1100, 2250, 4500, 9000),
    DataSheet("B300", r"NVIDIA B300 SXM6 AC", 148, 8000, 75, 1100, 2250, 4500),
    DataSheet("GB200", r"NVIDIA GB200", 152, 8000, None, 1250, 2500, 5000),
    DataSheet("GB300", r"NVIDIA GB300", 152, 8000, None, 1250, 2500, 5000),
    DataSheet("RTX A6000", r"(?:NVIDIA )?RTX A6000", 84, 768, None, None, 155),
    DataSheet("RTX 3090", r"(?:NVIDIA )?GeForce RTX 3090", 82, 936, 35.6, 35.6, 71),
    DataSheet("RTX 4090", r"NVIDIA GeForce RTX 4090", 128, 1008, 82.6, 82.6, 165.2, 330.3),
    DataSheet("RTX 5090", r"NVIDIA GeForce RTX 5090", 170, 1792, 104.8, None, 209.5, 419),
    # Each of an MI250's two dies is a device, with half of the data sheet's figures.
    DataSheet("MI250 die or MI210", _MI250, 104, 1638, 45.3, 0, 181),
    DataSheet("MI250X die", _MI250, 110, 1638, 47.9, 0, 191.5),
    DataSheet("MI300A", r"AMD Instinct MI300A", 228, 5300, 122.6, 490, 981, 1961),
    DataSheet("MI325X", r"AMD Instinct MI325X?(?: VF| OAM)?", 304, 6000, 163.4, 653.7, 1307, 2615),
    DataSheet("MI325X", _UNNAMED, 304, 6000, 163.4, 653.7, 1307, 2615, min_gib=200),
    DataSheet(
        "MI300X", r"AMD Instinct MI300X(?: VF)?" + _UNNAMED, 304, 5300, 163.4, 653.7, 1307, 2615
    ),
    DataSheet("MI350X", r"AMD Instinct MI350X(?: VF)?", 256, 8000, 144.2, None, 2310, 4614),
    DataSheet("MI355X", r"AMD Instinct MI355X(?: VF)?", 256, 8000, None, None, 2500),
)


class Card(NamedTuple):
    """A card as a trace's header describes it."""

    name: str
    capability: tuple[int, int] | None  # AMD's cards state one too, which is not NVIDIA's
    sheet: DataSheet | None
    stated_bandwidth: int | None = None  # only Nsight Systems records it

    @property
    def is_nvidia(self) -> bool:
        return bool(re.match(r"NVIDIA|Tesla|GeForce|Quadro|TITAN|GRID|A100", self.name))

    @property
    def bandwidth(self) -> float | None:
        """The memory bandwidth in bytes per second."""
        listed = self.sheet.gigabytes_per_second if self.sheet else None
        return self.stated_bandwidth or (listed * 1e9 if listed else None)

    def peak(self, type_name: str, is_tf32: bool = False) -> float | None:
        """Return the peak FLOP/s for operands of a type."""
        if not self.sheet:
            return None
        rate = self.sheet.float8 if "Float8" in type_name else 0
        if type_name == PACKED_FLOAT4_TYPE:
            rate = self.sheet.float4
        elif type_name == FLOAT32_TYPE:
            rate = self.sheet.tf32 if is_tf32 and self.sheet.tf32 != 0 else self.sheet.float32
        elif type_name in SIXTEEN_BIT_TYPES:
            # NVIDIA's tensor cores learned bfloat16 together with TF32.
            lacks_it = "BFloat16" in type_name and self.is_nvidia and self.sheet.tf32 == 0
            rate = 0 if lacks_it else self.sheet.sixteen_bit
        return rate * 1e12 if rate else None


def _listed(trace: Trace) -> list[dict[str, Any]]:
    listed = trace.header("deviceProperties")
    written = listed if isinstance(listed, list) else []
    return [properties for properties in written if isinstance(properties, dict)]


def _card(properties: dict[str, Any]) -> Card:
    name = str(properties.get("name") or "")
    major, minor, memory = map(properties.get, ("computeMajor", "computeMinor", "totalGlobalMem"))
    gib = memory / (1 << 30) if type(memory) is int else 80 * ("80GB" in name)
    sheets = (
        sheet
        for sheet in _SHEETS
        if re.fullmatch(sheet.names, name)
        and _multiprocessors(properties) == sheet.multiprocessors
        and gib >= sheet.min_gib
    )
    capability = (major, minor if type(minor) is int else 0) if type(major) is int else None
    bandwidth = properties.get("memoryBandwidth")
    stated = bandwidth if type(bandwidth) is int and 0 < bandwidth < 1 << 63 else None
    return Card(name, capability, next(sheets, None), stated)


def _multiprocessors(properties: dict[str, Any]) -> object:
    """Return the SM count. PyTorch's Python exporter writes it under the wrong key."""
    return properties.get("numSms", properties.get("maxThreadsPerMultiprocessor"))


def card_names(trace: Trace) -> list[str]:
    return sorted({card.name for card in map(_card, _listed(trace)) if card.name})


def cards_in_words(trace: Trace) -> str:
    """Describe the machine's GPUs, with figures that identify a model if it has no name."""

    def in_words(properties: dict[str, Any]) -> str:
        card = _card(properties)
        memory, processors = properties.get("totalGlobalMem"), _multiprocessors(properties)
        figures = [
            formatting.size(memory) if type(memory) is int else "",
            f"{processors} multiprocessors" if type(processors) is int else "",
            "capability {}.{}".format(*card.capability) if card.capability else "",
        ]
        known = ", ".join(filter(None, figures))
        return (card.name or "unnamed") + (f" ({known})" if known else "")

    kinds = Counter(map(in_words, _listed(trace)))
    return "; ".join(f"{count} × {kind}" if count > 1 else kind for kind, count in kinds.items())


def card_of(trace: Trace) -> Card | None:
    """Return the trace's GPU model, if it lists only one."""
    cards = set(map(_card, _listed(trace)))
    return cards.pop() if len(cards) == 1 else None
