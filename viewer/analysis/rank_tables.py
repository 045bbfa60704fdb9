"""Tables over the ranks of a job."""

from collections import Counter
from collections.abc import Mapping

from viewer.analysis.collectives import Matching
from viewer.analysis.device_time import DeviceTime
from viewer.model.table import Column, Table, Unit, time_columns


def collective_table(matching: Matching) -> Table:
    columns = (
        Column("name", "Collective"),
        Column("group", "Group"),
        Column("last", "Came last"),
        *time_columns(longest_wait_ns="Longest wait", mean_wait_ns="Mean wait"),
        Column("size_bytes", "Message", Unit.BYTES),
        Column("bandwidth", "Bandwidth", Unit.BYTES_PER_SECOND),
    )
    rows = (
        (
            f"{collective.call.name} #{collective.number}",
            collective.call.group or "guessed by order",
            collective.last,
            max(collective.waits.values()),
            sum(collective.waits.values()) // (len(collective.waits) - 1),
            collective.call.size,
            collective.bandwidth,
        )
        for collective in matching.collectives
    )
    return Table.of_rows("Collectives", columns, rows)


def rank_table(matching: Matching, devices: Mapping[str, list[DeviceTime]]) -> Table:
    last = Counter(collective.last for collective in matching.collectives)
    waited: Counter[str] = Counter()
    for collective in matching.collectives:
        waited.update(collective.waits)
    times = time_columns(
        waited_ns="Waited",
        compute_ns="Compute",
        communication_ns="Communication",
        idle_ns="Idle",
        skew_ns="Clock ahead",
    )
    columns = Column("name", "Rank"), Column("last", "Came last", Unit.COUNT), *times
    rows = (
        (
            rank,
            last[rank],
            waited[rank],
            sum(device.compute_ns for device in own),
            sum(device.communication_ns for device in own),
            sum(device.idle_ns for device in own),
            matching.skews.get(rank),
        )
        for rank, own in devices.items()
    )
    return Table.of_rows("Ranks", columns, rows)
