"""The text around the event array: the top-level keys before it and after it."""

import re
from dataclasses import dataclass, field

from viewer.base import jsontext
from viewer.base.errors import NotATrace, TracemendError
from viewer.model.damage import DamageKind, Patch
from viewer.model.source import File
from viewer.reading.chrome import landmarks
from viewer.reading.chrome.recovery import recover

_MAX_HEADER = 64 << 20
_MAX_TAIL = 1 << 30
_FIRST_LOOK = 1 << 14
_BARE_ARRAY = re.compile(rb"\s*+\[(?=[\s,]*+(?:\{|null\s*+,))")
_LINE_OPENS_OBJECT = re.compile(rb"\n ?\{")
_PHASE = re.compile(rb'ph"\s*+:')
_OPENING = b'{"traceEvents": ['


@dataclass
class Part:
    """Mended text, the patches that made it, and where in the file it ends."""

    text: bytes
    end: int
    patches: list[Patch] = field(default_factory=list)

    @property
    def is_bare(self) -> bool:
        return self.text.strip() == b"["


def read_head(file: File, start: int, *, first: bool) -> Part | None:
    """The text from `start` up to the first event, or None if no events follow."""
    size = _FIRST_LOOK
    while True:
        text = file.read(start, start + size)
        if (bare := _BARE_ARRAY.match(text)) and _PHASE.search(text):
            return Part(bare[0], start + bare.end())
        event = landmarks.next_event(b"," + text, 0, len(text) + 1) - 1
        openings = [found.end() for found in landmarks.EVENT_ARRAY.finditer(text)][:8]
        if event >= 0 and not (openings and openings[0] <= event):
            # Events with no header: it was overwritten, or each event is a line of its own.
            before = text[:event]
            if not first or landmarks.NUL_RUN in before or not before.strip():
                lost = [_lost(start, start + event)] if before.strip() or not first else []
                return Part(_OPENING, start + event, lost)
        if openings:
            return _head(text, openings, start)
        if len(text) < size or size >= _MAX_HEADER:
            return None
        size *= 4


def _head(text: bytes, openings: list[int], origin: int) -> Part:
    # Lines of a log may come first. They can hold braces, but hardly at their start.
    lines = [found.end() - 1 for found in _LINE_OPENS_OBJECT.finditer(text, 0, openings[0])]
    begin = lines[-1] if lines and text.lstrip()[:1] != b"{" else text.find(b"{", 0, openings[0])
    if begin < 0:
        return Part(_OPENING, origin + openings[0], [_lost(origin, origin + openings[0])])
    junk = [_lost(0, begin)] if text[:begin].strip(jsontext.SPACE) else []
    for end in openings:  # the key can also be in a string, or deeper down
        whole = text[:end] + b"]}"
        recovered = recover(whole, begin, len(whole), event=False)
        if recovered.end == len(whole) and all(p.end < end for p in recovered.patches):
            head = _mended(text[:end], junk + recovered.patches, origin)
            if list(jsontext.members(head.text + b"]}"))[-1].key == "traceEvents":
                return head
    end = openings[0]
    key = text.rindex(b'"traceEvents"', 0, end)
    hole = text.find(landmarks.NUL_RUN, begin, key)
    recovered = recover(text, begin, key if hole < 0 else hole, event=False)
    if recovered.end is not None:  # the header closes too early, or another object comes first
        return Part(_OPENING, origin + end, [_lost(origin, origin + key)])
    if recovered.ran_out and hole < 0 and not recovered.patches and _is_wrapped(text[begin:key]):
        raise TracemendError("It is JSON, but its events are not at the top level.")
    comma = b", " * (recovered.whole_until > begin + 1)
    patches = [*junk, *recovered.patches, _lost(recovered.whole_until, key, comma)]
    return _mended(text[:end], patches, origin)


def _is_wrapped(before_key: bytes) -> bool:
    return before_key.count(b"{") - before_key.count(b"}") > 1


def read_tail(file: File, start: int, *, bare: bool) -> Part:
    """The text from the end of the event array, at `start`, to the end of its document."""
    closing = b"]" if bare else b"]}"
    letter = file.read(start, start + 1)
    if letter != b"]":
        return Part(
            closing, start, [] if letter else [Patch(start, start, b"", DamageKind.CUT_OFF)]
        )
    if bare:
        return Part(closing, start + 1)
    stub = b'{"":['  # stands for all that came before
    origin, size = start - len(stub), _FIRST_LOOK
    while True:
        text = stub + file.read(start, start + size)
        hole = text.find(landmarks.NUL_RUN)
        limit = len(text) if hole < 0 else hole
        last = hole >= 0 or start + size >= file.size
        length = jsontext.valid_length(text)
        if length:
            return Part(text[len(stub) : length], origin + length)
        if length is None or last:
            recovered = recover(text, 0, limit, event=False)
            if recovered.end is not None and (last or recovered.end < limit - 4096):
                patches = [patch.moved(-len(stub)) for patch in recovered.patches]
                return _mended(text[len(stub) : recovered.end], patches, start)
            if last or (recovered.end is None and not recovered.ran_out):
                break
        if size >= _MAX_TAIL:
            raise TracemendError("More than 1 GB of other text follows its events.")
        size *= 8
    whole = recovered.whole_until - len(stub)
    part = _mended(
        text[len(stub) :][:whole], [patch.moved(-len(stub)) for patch in recovered.patches], start
    )
    part.text += b"}"
    part.patches.append(Patch(part.end, part.end, b"", DamageKind.CUT_OFF))
    return part


def _mended(text: bytes, patches: list[Patch], origin: int) -> Part:
    mended = jsontext.spliced(text, (patch.replacement for patch in patches))
    return Part(mended, origin + len(text), [patch.moved(origin) for patch in patches])


def _lost(start: int, end: int, replacement: bytes = b"") -> Patch:
    return Patch(start, end, replacement, DamageKind.LOST_TEXT)


def refusal(file: File) -> TracemendError:
    """Why a file in which no events were found cannot be opened."""
    text = file.read(0, 1 << 16)
    if (
        text.lstrip().startswith(b"{")
        and b'"schemaVersion"' in text
        and not jsontext.is_valid(text)
    ):
        return TracemendError("The trace is cut off before its first event.")
    return NotATrace(_what_it_is(text))


def _what_it_is(text: bytes) -> str:
    start = text.lstrip(jsontext.SPACE + b"\xef\xbb\xbf")
    if not start.strip(b"\0"):
        return "The file holds only blank space or NUL bytes."
    if b'"schema"' in text and b'"nodes"' in text:
        return "It is a PyTorch execution trace, which has no timeline; open the profiler's trace."
    if start[:1] in b"{[":
        return "It looks like JSON, but holds no trace events."
    if text[8:10] == b'{"':
        return "It is a safetensors checkpoint, not a trace or a snapshot."
    if text[0] == 0x0A and re.search(rb"[\x00-\x08]", text):
        return "It looks like a Perfetto protobuf trace; Tracemend reads JSON traces."
    return "It is neither a JSON trace nor a memory snapshot."
