"""The failures that users meet, each told in one sentence."""


class TracemendError(Exception):
    """A file cannot be opened or saved. The message names the cause."""


class NotATrace(TracemendError):
    """The file is something else. In a folder, that is no failure."""


class Cancelled(Exception):
    """The user stopped the work."""


def reason(error: OSError) -> str:
    """The system's explanation, fit to end a sentence."""
    text = error.strerror or str(error)
    return text[:1].lower() + text[1:]
