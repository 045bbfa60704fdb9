"""Takes the digits out of JSON text and reads them, with no Python code for each number."""

import numpy as np

from viewer.base.arrays import Array, Mask

SLOT = b"\0"  # stands for a run of digits; valid JSON never has it
MAX_DIGITS = 16  # the most that `Digits.values` reads

_PADDING = b" " * MAX_DIGITS
# For each count of digits: their values, in the last bytes of a little-endian word.
_LAST_DIGITS = np.array([0x0F0F0F0F0F0F0F0F >> 8 * n << 8 * n for n in range(8, -1, -1)], np.uint64)
_JOINS = (8, 10, 0x00FF00FF00FF00FF), (16, 100, 0x0000FFFF0000FFFF), (32, 10_000, 0xFFFFFFFF)


class Digits:
    """The runs of digits outside strings. `12.5` is two runs, and `-` is part of none."""

    def __init__(self, text: memoryview) -> None:
        # Padded to whole words of 64 bits, and so that reading back from a run stays inside.
        padded = b"".join((_PADDING, text, b" " * (64 - (len(_PADDING) + len(text)) % 64)))
        self.is_ambiguous = SLOT in padded
        letters = np.frombuffer(padded, np.uint8)
        # One bit for each letter, since every pass over bytes takes eight times as long.
        is_digit = _bits(letters - ord("0") < 10) & ~_in_strings(padded)
        follows_digit = is_digit << 1
        follows_digit[1:] |= is_digit[:-1] >> 63
        edges = np.flatnonzero(_mask(is_digit ^ follows_digit))
        self._starts, self._ends = edges[::2], edges[1::2].copy()
        self._letters = letters
        self._words = np.ndarray(
            len(padded) - 7, "V8", padded, strides=(1,)
        )  # one from each letter
        self.lengths = self._ends - self._starts
        self.taken_out = np.zeros(len(self.lengths) + 1, np.int64)  # before each run
        np.cumsum(self.lengths - 1, out=self.taken_out[1:])

        shorter = letters[_mask(~(is_digit & follows_digit))]
        shorter[self._starts - self.taken_out[:-1]] = ord(SLOT)
        end = len(_PADDING) + len(text) - self.taken_out[-1]
        self.template = shorter[len(_PADDING) : end].data  # each run is one SLOT

    def misprinted(self) -> Array:
        """Return the runs with a leading zero, as in `[007]`, which a valid template would hide."""
        zeros = np.flatnonzero(self._letters.take(self._starts) == ord("0"))
        zeros = zeros[self.lengths[zeros] > 1]
        runs: Array = zeros[self._letters[self._starts[zeros] - 1] != ord(".")]
        return runs

    def values(self, runs: Array, lengths: Array) -> Array:
        """The last `lengths` digits of each run, as a number."""
        ends = self._ends.take(runs, mode="clip")
        numbers = self._eight_digits(ends, lengths)
        long = np.flatnonzero(lengths > 8)
        numbers[long] += self._eight_digits(ends[long] - 8, lengths[long] - 8) * 10**8
        return numbers

    def _eight_digits(self, ends: Array, lengths: Array) -> Array:
        words = self._words[ends - 8].view("<u8")
        words &= _LAST_DIGITS.take(lengths, mode="clip")
        # Each multiplication joins neighbours: digits to pairs, those to fours, those to eight.
        for bits, scale, kept in _JOINS:
            words *= scale << bits | 1
            words >>= bits
            words &= kept
        numbers: Array = words.view(np.int64)
        return numbers


def ends_in_a_string(text: bytes) -> bool:
    return _without_escapes(text).count(b'"') % 2 == 1


def _without_escapes(text: bytes) -> bytes:
    return text.replace(b"\\\\", b"..").replace(b'\\"', b"..") if b"\\" in text else text


def _in_strings(text: bytes) -> Array:
    """Return a bit for each byte, set where an odd number of quotes precedes it."""
    odd = _bits(np.frombuffer(_without_escapes(text), np.uint8) == ord('"'))
    for shift in (1, 2, 4, 8, 16, 32):  # within each word
        odd ^= odd << shift
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)  # and from the words before it
    return odd


def _bits(mask: Mask) -> Array:
    return np.packbits(mask, bitorder="little").view("<u8")


def _mask(bits: Array) -> Mask:
    return np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool)
