"""What a report shows of one file beside its verdict: its setup, pictures and tables."""

from dataclasses import dataclass, replace

from viewer.analysis.layers.layer import Layer
from viewer.analysis.memory.use import alive_at, device_table
from viewer.analysis.scope import Scope
from viewer.analysis.tables.layer_tables import kernels_in
from viewer.analysis.tables.work_tables import kernel_table, op_table
from viewer.base import formatting
from viewer.model.memory import PINNED
from viewer.model.producers.cards import cards_in_words
from viewer.model.producers.keys import CONVERTED_KEY, PROFILER_OPTIONS
from viewer.model.producers.setup import setup_of
from viewer.model.producers.versions import version_in_words
from viewer.model.table import EMPTY_TABLE, Table
from viewer.reports.pictures import Picture, memory_over_time, typical_step
from viewer.verdicts.time.busy_gpu import LayerSample, TypicalLayer

_MAX_TOP_ROWS = 10  # kernels, ops or lines of code
_MAX_LAYER_KERNELS = 24  # about half a printed page
_MAX_DEVICES = 8  # of a snapshot


@dataclass(frozen=True)
class FileDetails:
    """A file's details. They hold no reference to the trace, so it can be closed."""

    setup: dict[str, str]  # facts in words, by their titles
    pictures: list[Picture]
    costliest: list[Table]  # what takes the time, or holds the memory
    layer: TypicalLayer | None = None
    layer_kernels: Table = EMPTY_TABLE


def details_of(scope: Scope) -> FileDetails:
    return _of_snapshot(scope) if scope.trace.memory else _of_trace(scope)


def _of_trace(scope: Scope) -> FileDetails:
    steady = scope.steady
    sample, picture = LayerSample(steady), typical_step(steady)
    layer = sample.typical_layer()
    table = kernel_table(steady)
    table = table.with_shares_of("total_ns") if table.row_count else op_table(steady)
    return FileDetails(
        setup=_setup_of_trace(scope),
        pictures=[picture] if picture else [],
        costliest=[first_rows(table, _MAX_TOP_ROWS)],
        layer=TypicalLayer.of(layer) if layer else None,
        layer_kernels=_layer_kernels(sample.scope, layer) if layer else EMPTY_TABLE,
    )


def _layer_kernels(scope: Scope, layer: Layer) -> Table:
    """List a layer's kernels in order, or only the most expensive if there are many."""
    table = kernels_in(scope, [layer]).led_by(["position"])
    table = replace(table, title="The layer's kernels, in order")
    if table.row_count <= _MAX_LAYER_KERNELS:
        return table
    costliest = sorted((-layer.medians).argsort(kind="stable")[:_MAX_LAYER_KERNELS].tolist())
    title = f"The layer's {_MAX_LAYER_KERNELS} most expensive kernels, in order"
    return replace(table.in_order(costliest), title=title)


def _setup_of_trace(scope: Scope) -> dict[str, str]:
    facts, (start, end) = setup_of(scope.trace), scope.index.extent
    versions = (version_in_words(key, facts[key]) for key in facts if key.endswith("version"))
    options = [option for option in PROFILER_OPTIONS if facts[option] == "on"]
    steps = [step for step in scope.index.steps if step.source]
    work = len(scope.index.work)
    recorded = [
        formatting.duration(end - start),
        formatting.counted(len(steps), "step") if steps else "",
        formatting.counted(work, "kernel or copy", "kernels and copies") if work else "no GPU work",
    ]
    return {
        "GPU": cards_in_words(scope.trace) or ("not recorded" if work else ""),
        "Versions": ", ".join(versions) or "not recorded",
        "World size": facts.get("job size", ""),
        "Recording": ", ".join(filter(None, recorded)),
        "Profiler options": "" if scope.trace.header(CONVERTED_KEY) else ", ".join(options),
    }


def _of_snapshot(scope: Scope) -> FileDetails:
    memory = scope.trace.memory
    assert memory
    fullest_first = sorted(
        memory.active_devices, key=lambda d: (d.index == PINNED, -d.allocated[d.peak])
    )[:_MAX_DEVICES]
    tables = [device_table(scope.trace)]
    for device in fullest_first:
        title = f"Alive at {'the peak' if device.has_history else 'the end'} of {device.name}"
        alive = alive_at(scope.index, device, device.peak, title).with_shares_of("size_bytes")
        tables.append(first_rows(alive, _MAX_TOP_ROWS))
    history = formatting.counted(memory.entries, "entry", "entries")
    setup = {
        "Recording": f"a memory snapshot, with {history if memory.entries else 'no history'}",
        "Memory of": ", ".join(device.name for device in memory.active_devices),
        "Allocator": "expandable segments" if memory.expands_segments else "",
    }
    pictures = (memory_over_time(scope, device) for device in fullest_first)
    return FileDetails(setup, list(filter(None, pictures)), tables)


def first_rows(table: Table, count: int) -> Table:
    """Cut a table to its first rows, and say so in its title."""
    if table.row_count <= count:
        return table
    return replace(table.head(count), title=f"{table.title}: {count} of {table.row_count:,}")
