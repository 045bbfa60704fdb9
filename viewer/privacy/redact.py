"""Takes identity out of text: paths, and the names of hosts, users and jobs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from viewer.base import jsontext
from viewer.model.producers import ROLES
from viewer.model.trace import Trace

REDACTION_CAVEAT = (
    "Labels, op and kernel names, shapes, times, addresses and hardware are kept, "
    "and still describe your model."
)

_SEPARATOR = r"[/\\]++"
_LETTER = r"""[^\s/\\"'<>|;,=()\[\]{}:]"""
_FOLDER = rf"{_LETTER}++(?: \(x86\)| (?!-\w){_LETTER}++){{0,4}}"
_ROOT = rf"(?:\b[A-Za-z]:|~\w*|\.\.?)?{_SEPARATOR}"
_START = r"(?:(?<![\w/\\.)\]>*-])|(?<=-[IL]))"  # also right after a compiler's flag
_URL = r"""\b[a-z][a-z0-9+]{1,15}://[^\s"'<>()]++"""
PATH = re.compile(rf"{_URL}|{_START}{_ROOT}(?:{_FOLDER}{_SEPARATOR})++{_LETTER}*+")
_ABOVE_PACKAGE = re.compile(
    rf"(?<!{_LETTER})(?<![/\\])(?:{_LETTER}*+{_SEPARATOR})*(?:site|dist)-packages{_SEPARATOR}"
)
_PACKAGE_ROOT = re.compile(r".*[/\\](?:(?:site|dist)-packages|[Ll]ib[/\\]python[\d.]+)[/\\]+")
_HOME = re.compile(r"[/\\](?:home|Users)[/\\]+[^/\\]+[/\\]*$")

# Names that are also ordinary words. They go only where they stand quite alone.
_COMMON = {
    *("root", "user", "admin", "ubuntu", "runner", "worker", "master", "main", "node", "host"),
    *("local", "localhost", "default", "python", "torch", "cuda", "data", "model", "train"),
    *("test", "debug", "linux", "guest", "build", "server", "docker"),
}
# What makes a trace a trace is never touched, whatever the user is called.
_STRUCTURE = {
    *ROLES,
    *("ph", "cat", "name", "pid", "tid", "ts", "dur", "args", "id", "bp", "labels", "sort_index"),
    *("stream", "device", "correlation", "External id", "[memory]", "fwdbwd", "cpu_instant_event"),
    *("process_name", "process_labels", "process_sort_index", "thread_name", "thread_sort_index"),
    *("traceEvents", "traceName", "baseTimeNanoseconds", "rank", "CPU"),
}
_CUT_WORD = re.compile(r"(?<![^\s“])[^\s“]*…")
_KEPT_WHOLE = re.compile(r"ProfilerStep#\d+|[A-Za-z]|(?:GPU|MTIA|XPU) \d+")


@dataclass(frozen=True)
class Redactor:
    """The replacements for one run, and the ways to apply them."""

    paths: bool
    names: Mapping[str, str]  # whole words that were found, with what each becomes
    words: Mapping[str, str]  # the user's own, which go wherever they occur
    labels: Mapping[str, str] = field(default_factory=dict)  # whole names of processes and threads

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _replacements(self) -> dict[str, str]:
        return {old.lower(): new for old, new in {**self.names, **self.words}.items()}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = []
        for word in sorted({*self.names, *self.words}, key=len, reverse=True):
            text = re.escape(word)
            if word in self.words:
                forms.append(text)
            elif is_common(word):
                forms.append(rf"(?<![\w./\\-])(?<!::)(?-i:{text})(?![\w/\\-]|::|\.\w)")
                forms.append(rf"(?<=torchinductor_){text}\b")
            else:
                forms.append(rf"(?<![^\W_]){text}(?![^\W_])")
        return re.compile("|".join(forms) or "(?!)", re.I)

    @cached_property
    def _cache(self) -> dict[tuple[bytes, bool], bytes]:
        return {}

    def found_in(self, text: str) -> list[str]:
        return [word.lower() for word in self._pattern.findall(text)]

    def scrub(self, text: str, *, is_key: bool = False) -> str:
        if text in _STRUCTURE or _KEPT_WHOLE.fullmatch(text):
            return text
        if is_key and is_common(text) and text not in self.words:
            return text
        if self.paths:
            text = without_folders(text)
        return self._pattern.sub(lambda found: self._replacements.get(found[0].lower(), "x"), text)

    def label(self, text: str) -> str:
        """For text that may quote the name of a process or thread."""
        for old, new in self.labels.items():
            text = text.replace(old, new) if len(old) > 3 or text == old else text
        return self.scrub(text)

    def cell(self, text: str) -> str:
        """For text that may have been shortened, which can cut a secret in two."""
        return self.label(_CUT_WORD.sub("…", text))

    def names_in(self, trace: Trace) -> Trace:
        """The trace with its names scrubbed, before anything shortens them."""
        processes = {
            pid: process._replace(name=self.label(process.name), label=self.scrub(process.label))
            for pid, process in trace.processes.items()
        }
        log = () if self.paths else tuple(map(self.scrub, trace.log))  # as in the copy
        return trace.replace(
            strings=list(map(self.scrub, trace.strings)), processes=processes, log=log
        )

    def file_name(self, name: str) -> str:
        for word, new in self.names.items():  # TensorBoard's handler writes HOST_PID.TIME.pt…
            name = re.sub(rf"^{re.escape(word)}(?=_\d)", new, name)
        return self.scrub(name)

    def __call__(self, text: bytes, _count: int = 0) -> bytes:
        """Scrub every string of some JSON text."""
        patches, changed_a_key = [], False
        for start, end in candidate_strings(text, [*self.names, *self.words]):
            key = text[start:end], text[end : end + 8].lstrip().startswith(b":")
            new = self._cache.get(key)
            if new is None:
                old = jsontext.loads(key[0])
                scrubbed = self.scrub(old, is_key=key[1])
                new = self._cache[key] = key[0] if scrubbed == old else jsontext.dumps(scrubbed)
            if new != key[0]:
                patches.append((start, end, new))
                changed_a_key |= key[1]
        text = jsontext.spliced(text, patches) if patches else text
        # Two paths that serve as keys can become one name.
        return jsontext.without(text, jsontext.repeated_members(text)) if changed_a_key else text


def is_common(word: str) -> bool:
    return len(word) < 4 or word.isdigit() or word.lower() in _COMMON


def without_folders(text: str) -> str:
    if "/" not in text and "\\" not in text:
        return text
    text = PATH.sub(_shortened, text)
    return _ABOVE_PACKAGE.sub("", text) if "-packages" in text else text


def _shortened(found: re.Match[str]) -> str:
    path = found[0]
    if "://" in path:  # the host can come with a password, and the query with a token
        path = "/" + re.split(r"[?#]", path)[0].partition("://")[2].partition("/")[2]
    if package := _PACKAGE_ROOT.match(path):
        return path[package.end() :]
    return "~" if _HOME.search(path) else re.split(r"[/\\]", path)[-1] or "…/"


def candidate_strings(text: bytes, words: Iterable[str]) -> Iterator[tuple[int, int]]:
    """The spans of the strings with a slash, an escape, a letter beyond ASCII or one of `words`."""
    letters = np.frombuffer(text, np.uint8)
    telling = letters == ord("/")
    if b"\\" in text:
        telling |= letters == ord("\\")
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")  # leaves only the true quotes
    if not text.isascii():
        telling |= letters > 127
    lowered = text.lower() if words else text
    for needle in {word.lower().encode(errors="replace") for word in words}:
        at = -1
        while (at := lowered.find(needle, at + 1)) >= 0:
            telling[at] = True
    hits = np.flatnonzero(telling)
    if len(hits):
        quotes = np.flatnonzero(np.frombuffer(text, np.uint8) == ord('"'))
        after = np.unique(quotes.searchsorted(hits, "right"))
        after = after[after % 2 == 1]
        yield from zip(quotes[after - 1].tolist(), (quotes[after] + 1).tolist(), strict=True)
