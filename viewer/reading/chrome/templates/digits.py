"""Blanks the digits in JSON text and reads them, with no Python code for each number."""

import numpy as np

from viewer.base.arrays import Array, Mask

SLOT = b"\0"  # stands for digits; valid JSON never has it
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
        self._letters = letters = np.frombuffer(padded, np.uint8)
        # One bit for each letter, since every pass over bytes takes eight times as long.
        self._is_digit = _bits(letters - ord("0") < 10) & ~_in_strings(padded)
        blanked = np.unpackbits((~self._is_digit).view(np.uint8), bitorder="little")
        blanked *= letters
        self.blanked = blanked[len(_PADDING) : len(_PADDING) + len(text)].data  # a SLOT for a digit
        self._words = np.ndarray(len(padded) - 7, "V8", padded, strides=(1,))  # from each letter

    def misprinted(self) -> Array:
        """Find the numbers with a leading zero, as in `[007]`, which a valid template would hide.

        Return the offset of each one's second digit.
        """
        digits, letters = self._is_digit, self._letters
        is_first = digits & ~_after(digits | _bits(letters == ord(".")))
        found = _after(is_first & _bits(letters == ord("0"))) & digits
        if not found.any():
            return np.empty(0, np.intp)
        bits = np.unpackbits(found.view(np.uint8), bitorder="little")
        return np.flatnonzero(bits) - len(_PADDING)

    def values(self, ends: Array, lengths: Array) -> Array:
        """Read the numbers that end at these offsets and have so many digits."""
        ends = ends + len(_PADDING)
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


def _after(bits: Array) -> Array:
    """Move each letter's bit to the next letter."""
    moved: Array = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved
