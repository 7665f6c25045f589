import pytest

from gpuperf.contenders.expressions import evaluate, validate

SIZES = {"m": 100, "n": 64, "BM": 32}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("CEIL_DIV(M, BM)", 4),
        ("(m + BM - 1) / BM", 4),
        ("min(m, n) * -2", -128),
        ("m % BM == 0", 0),
        ("(n - m) / BM", -1),
        ("m / -BM", -3),
        ("-m / -BM", 3),
        ("(n - m) % BM", -4),
        ("m % -BM", 4),
        ("(n - m) // BM", -2),
        ("ceil_div(n - m, BM)", -1),
        ("n % BM == 0 && 1 < n <= m", 1),
        ("not n or m < 0 || n == 64", 1),
    ],
)
def test_values(text, value):
    assert evaluate(text, SIZES) == value


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "m.real",
        "9**9**9",
        "1 << m",
        "'a' * m",
        "1.5",
        "q",
        "m or q",
        "(",
        "[m]",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"not allowed|unknown name|cannot read"):
        validate(text, SIZES)


def test_division_by_zero_is_named():
    with pytest.raises(ValueError, match="divides by zero"):
        evaluate("m / (n - 64)", SIZES)
