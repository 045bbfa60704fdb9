from viewer.base import formatting


def test_units():
    assert [formatting.duration(n) for n in (7, 1500, 999_999, 2_500_000_000)] == [
        "7 ns",
        "1.5 µs",
        "1,000 µs",
        "2.5 s",
    ]
    assert formatting.parse_duration("1.5ms") == 1_500_000
    assert formatting.microseconds(-5) == "-0.005"
