"""Finds what files give away, and builds the Redactor that removes it from all of them alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from viewer.base import formatting, jsontext
from viewer.base.workers import Workers
from viewer.model.source import ChunkText, Content, File
from viewer.model.trace import Trace
from viewer.privacy import redact
from viewer.privacy.redact import Redactor
from viewer.reading.snapshot import pickles

# What analysis tools need. The set of other keys is open, so they all go.
ALLOWED_KEYS = {
    *("schemaVersion", "deviceProperties", "distributedInfo", "baseTimeNanoseconds"),
    *("displayTimeUnit", "record_shapes", "with_stack", "with_flops", "with_modules"),
    *("profile_memory", "cupti_version", "cuda_runtime_version", "cuda_driver_version"),
    *("hip_runtime_version", "hip_driver_version", "roctracer_version"),
    *("traceEvents", "traceName", "tracemend"),
    *("segments", "device_traces", "external_annotations", "allocator_settings"),
}
# Free text and lines of source code in a snapshot.
FREE_TEXT_KEYS = {
    "user_metadata",
    "compile_context",
    "fx_original_trace",
    "PYTORCH_CUDA_ALLOC_CONF",
}

_IDENTITY_KEYS = {
    "host": re.compile(r"(?:.*_)?(?:host|host_?name|node_?name|machine|master_addr)", re.I),
    "user": re.compile(r"(?:.*_)?(?:user|user_?name|login|owner)", re.I),
    "job": re.compile(r"(?:.*_)?(?:job|job_?name|cluster|trace_id|attribution|task_group)", re.I),
}
_USER_IN_PATH = re.compile(
    r"[/\\](?:home\d*|Users|users)[/\\]+([^/\\\"'<>|:;,()\n]{1,40}(?=[/\\])|[\w.-]+)"
    r"|torchinductor_([^\s/\\\"']+)"
)
_NAME_IN_ARGS = re.compile(rb'"((?:host|user)(?:_?name)?)"\s*+:\s*+("[^"\\]{1,255}+")')
_HOST_IN_FILE_NAME = re.compile(r"([A-Za-z][\w.-]*)_\d+\.\d+\.pt\.trace\.json")
_PLAIN_PROCESS = re.compile(
    r"(?:rank [\d.]+: )?(?:python[\d.]*|pt_\w+|process\d*|"
    r"(?:GPU|MTIA|XPU) \d+|/device:\S+|/host:CPU|Spans|)"
)
_PLAIN_THREAD = re.compile(
    r"(?:(?:stream|thread) -?\d+ ?|Stream #\d+\S*|XLA \w+|Host Threads/\d+|python[\d.]*|)"
    r"(?: ?\((?:python[\d.]*|pt_\w+|PyTorch Profiler|was tid -?\d+|overlap \d+)\))*"
)


class Exposed(NamedTuple):
    category: str
    value: str
    times: int
    becomes: str


@dataclass
class ScanResult:
    names: dict[str, str] = field(default_factory=dict)  # each with its kind: host, user or job
    labels: dict[str, str] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)  # those that will go, with their values
    strings: Counter[str] = field(default_factory=Counter)

    def add(self, other: "ScanResult") -> None:
        self.names |= other.names
        self.labels |= other.labels
        self.keys |= other.keys
        self.strings += other.strings


def scan(content: Content, trace: Trace, workers: Workers, words: Sequence[str] = ()) -> ScanResult:
    """`strings` has those with a path or with one of `words`."""
    found = ScanResult()
    in_args: set[tuple[str, str]] = set()
    if trace.source is None:
        header, found.strings = workers.run_in_process(_snapshot_strings, content.plain)
    else:
        header, source = trace.source.header, trace.source
        found.strings.update(text for _, text in _strings(header))
        chunks = range(len(source.chunks))
        jobs = (
            ([source.chunk_text(i) for i in chunks[first : first + 32]], [*words, "torchinductor_"])
            for first in chunks[::32]
        )
        for done, (counts, named) in enumerate(
            workers.map(_chunk_strings, jobs, content.plain.size)
        ):
            workers.progress("Looking for private details", 32 * done / len(chunks))
            found.strings.update(counts)
            in_args |= named
        _find_labels(trace, found)
    found.keys = {
        key: formatting.printable(str(value), 200)
        for key, value in header.items()
        if key not in ALLOWED_KEYS or key == "traceName"
    }
    for key, value in (*_strings(header), *sorted(in_args)):
        kind = next((kind for kind, keys in _IDENTITY_KEYS.items() if keys.fullmatch(key)), None)
        if kind and value.strip() and (kind != "job" or not redact.is_common(value)):
            found.names[value] = kind
            if kind == "host" and not value[0].isdigit():
                found.names[value.split(".")[0] or value] = kind
    for text in (Path(content.original.path).name, _name_in_gzip(content.original), *found.strings):
        for match in _USER_IN_PATH.finditer(text):
            found.names.setdefault(match[1] or match[2], "user")
        if ".pt.trace.json" in text and (host := _HOST_IN_FILE_NAME.search(text[-300:])):
            found.names.setdefault(host[1], "host")
    return found


def _find_labels(trace: Trace, found: ScanResult) -> None:
    for process in trace.processes.values():
        if not _PLAIN_PROCESS.fullmatch(process.name):
            found.labels[process.name] = f"{process.rank}: process" if process.rank else "process"
    for track in trace.tracks:
        if not _PLAIN_THREAD.fullmatch(track.name):
            number = re.match(r"(?:stream|thread) -?\d+", track.name)
            found.labels[track.name] = number[0] if number else f"thread {len(found.labels)}"


def _name_in_gzip(file: File) -> str:
    start = file.read(0, 512)
    return start[10:].split(b"\0")[0].decode("latin-1") if start[:4] == b"\x1f\x8b\x08\x08" else ""


def _chunk_strings(
    job: tuple[list[ChunkText], list[str]],
) -> tuple[dict[str, int], set[tuple[str, str]]]:
    """The telling strings, and the keys and values that name a host or user."""
    counts: Counter[bytes] = Counter()
    named = set()
    for chunk in job[0]:
        text = chunk.read()
        counts.update(text[start:end] for start, end in redact.candidate_strings(text, job[1]))
        if b'"host' in text or b'"user' in text:
            named.update(_NAME_IN_ARGS.findall(text))
    pairs = {(key.decode(), jsontext.loads(value)) for key, value in named}
    return {jsontext.loads(text): count for text, count in counts.items()}, pairs


def _snapshot_strings(file: File) -> tuple[dict[str, Any], Counter[str]]:
    with pickles.without_collection():
        snapshot = pickles.load(file)
        header: dict[str, Any] = {}
        counts: Counter[str] = Counter()
        for key, text in _strings(snapshot):
            counts[text] += 1
            if text not in ("", "N/A") and (key in FREE_TEXT_KEYS or _is_identity(key)):
                header[key] = text
        for key in snapshot if isinstance(snapshot, dict) else ():
            if key not in ALLOWED_KEYS:
                header.setdefault(str(key), snapshot[key] if type(snapshot[key]) is str else "…")
        return header, counts


def _is_identity(key: str) -> bool:
    return key not in ("action", "name", "filename") and any(
        keys.fullmatch(key) for keys in _IDENTITY_KEYS.values()
    )


def _strings(root: Any) -> Iterator[tuple[str, str]]:
    """Every string value with its key. A shared container is visited once."""
    pending, seen = [("", root)], set()
    while pending:
        outer, container = pending.pop()
        items = container.items() if type(container) is dict else ((outer, v) for v in container)
        for key, value in items:
            if type(value) is str:
                yield str(key), value
            elif type(value) in (dict, list, tuple) and id(value) not in seen:
                seen.add(id(value))
                pending.append((str(key), value))


def redactor_for(
    surveys: Iterable[ScanResult], identity: bool, own_words: Iterable[str]
) -> Redactor:
    names: dict[str, str] = {}
    labels: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for found in surveys if identity else ():
        labels |= found.labels
        for name, kind in found.names.items():
            if name not in names:
                counts[kind] += 1
                names[name] = f"anon-{kind[0]}{counts[kind]}"
    words = {word: f"anon-w{n}" for n, word in enumerate(filter(str.strip, own_words), 1)}
    return Redactor(identity, names, words, labels)


def exposed(found: ScanResult, redactor: Redactor) -> list[Exposed]:
    """`found` must have been surveyed with the redactor's names and words."""
    uses: Counter[str] = Counter()
    paths: Counter[str] = Counter()
    for text, count in found.strings.items():
        for word in redactor.found_in(text):
            uses[word] += count
        for path in redact.PATH.findall(text):
            paths[path] += count

    def fate(new: str) -> str:
        return new if redactor.paths else "kept"

    kinds = {"host": "Host name", "user": "User name", "job": "Job or trace id"}
    return [
        *(
            Exposed(kinds[kind], name, uses[name.lower()] or 1, redactor.names.get(name, "kept"))
            for name, kind in sorted(
                found.names.items(), key=lambda pair: list(kinds).index(pair[1])
            )
        ),
        *(Exposed("Your word", w, uses[w.lower()], new) for w, new in redactor.words.items()),
        *(Exposed("Program or thread", old, 1, fate(new)) for old, new in found.labels.items()),
        *(Exposed("Metadata", f"{k}: {v}", 1, fate("removed")) for k, v in found.keys.items()),
        *(Exposed("Path", p, n, fate(redactor.scrub(p))) for p, n in paths.most_common(2000)),
    ]
