import os
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcldsl.errors import ModulusError
from mcldsl.primes import NAMED
from mcldsl.spelling import read_integer

P25519 = 2**255 - 19
seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)


def rfc_layout(value):
    digits = f"{value:X}"
    words = textwrap.wrap(digits.zfill(max(16, -(-len(digits) // 8) * 8)), 8)
    return textwrap.indent(textwrap.fill(" ".join(words), 54), "      ")


def openssl_layout(value):
    pairs = value.to_bytes(value.bit_length() // 8 + 1, "big").hex(":")
    return "Prime:\n" + textwrap.indent(textwrap.fill(pairs, 45), "    ")


def refusal(text):
    with pytest.raises(ModulusError) as caught:
        read_integer(text)
    message = str(caught.value)
    assert message.isprintable()
    assert len(message) < 500
    return message


@pytest.mark.parametrize("prime", NAMED, ids=lambda prime: prime.name)
def test_every_layout_of_every_named_prime(prime):
    p = prime.value
    for text in (
        prime.name,
        f"{p}",
        f"{p:_}",
        f"{p:,}",
        f"{p:#x}",
        f"{p:#_X}",
        rfc_layout(p),
        openssl_layout(p),
    ):
        assert read_integer(text) == p


@pytest.mark.parametrize(
    "text",
    [
        "2^255-19",
        " 2**255 - 19\n",
        "(1<<255)-19",
        "2^{255} - 19",
        "2^255 \u2212 19",
        "2\u00b2\u2075\u2075\u00a0\u2013\u00a019",
        "8\u00d72^252-0x13",
        "2\u00b72^254 - 19",
        "-19 + 2^255",
        "(2^256 - 38) / 2",
        "p = 2^255 - 19;",
        "\u201c2^255-19\u201d",
        "ed25519",
        "Curve25519\u2011P",
        f"{P25519:x}",
        f"Modulus={P25519:X}",
        f"0x{rfc_layout(P25519).strip()}",
        "\\\n".join(textwrap.wrap(str(P25519), 68)),
        f"{P25519:,}".replace(",", "\u202f"),
    ],
)
def test_spellings_of_one_prime(text):
    assert read_integer(text) == P25519


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2^3^2", 512),
        ("-2^2", -4),
        ("1<<2+1", 8),
        ("10-3-2", 5),
        ("101", 101),
        ("0101", 101),
        ("01:00:01", 65537),
        ("01 00 01", 65537),
        ("78 00 00 01", 0x78000001),
        ("10000000 00000001", 2**60 + 1),
        ("78000001+0", 78000001),
        pytest.param("2^8192-1", 2**8192 - 1, id="largest power"),
        pytest.param(str(2**8192 - 1), 2**8192 - 1, id="largest decimal"),
    ],
)
def test_values(text, value):
    assert read_integer(text) == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bn254", ["ambiguous", "bn254-p", "bn254-r", "bn254-nogami-p"]),
        ("BLS12_381", ["ambiguous", "bls12-381-p", "bls12-381-r"]),
        ("pallas", ["ambiguous", "pallas-p", "pallas-r"]),
        ("78000001", ["ambiguous", "babybear"]),
        (f"{2**251 + 17 * 2**192 + 1:x}", ["ambiguous", "stark252"]),
        ("13\n17", ["ambiguous", "several numbers"]),
        ("1e7", ["ambiguous"]),
        ("0b1011", ["ambiguous"]),
        ("goldilock", ["unknown", "goldilocks"]),
        ("bls12-318-p", ["unknown", "bls12-381-p"]),
        ("zzz", ["unknown", "mcldsl primes"]),
        ("F" * 70 + "O1", ["'O' is not a hex digit"]),
        ("FFFFFFFF 00000001\n00000000 \u00e9", ["'\u00e9' is not a hex digit"]),
        ("ff:f:01", ["uneven"]),
        (" # nothing", ["empty"]),
        ("2^255-", ["found the end"]),
        ("(2^255-19", ["expected ')'"]),
        ("0x11\n0x13", ["expected an operator"]),
        ("7.0", ["whole number"]),
        ("1e9+7", ["whole number"]),
        ("\u0667", ["whole number"]),
        ("2^-1", ["negative"]),
        ("7/2", ["remainder"]),
        ("7/0", ["zero"]),
        ("__import__('os').getpid()", ["cannot parse"]),
        ("7\x1b[2J", ["\\x1b"]),
    ],
)
def test_refusals_name_the_cause(text, words):
    message = refusal(text)
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2^2^2^99", "too large"),
        ("1<<(1<<60)", "too large"),
        ("(2^8000)^8000", "too large"),
        ("2^8000*" * 5000 + "1", "too large"),
        ("9" * 60_000, "too large"),
        ("f" * 60_000, "too large"),
        ("9" * 10**7, "too large"),
        ("(" * 10_000 + "7" + ")" * 10_000, "nested"),
        ("-" * 10_000 + "7", "nested"),
        ("1^" * 10_000 + "7", "nested"),
        ("z" * 60_000, "unknown"),
    ],
    ids=lambda text: text[:12],
)
def test_hostile_sizes(text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("body", ["curve25519-p", "2\u00d72^254 \u2013 19  # p", rfc_layout(P25519)])
def test_files(tmp_path, encoding, newline, body):
    path = tmp_path / "my prime.txt"
    path.write_bytes(f"# caf\u00e9\n\n{body}\n\n".replace("\n", newline).encode(encoding))
    assert read_integer(f"@{path}") == P25519


def test_files_that_cannot_be_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    with open("huge", "wb") as sparse:
        sparse.truncate(1 << 30)
    (tmp_path / "empty").touch()
    (tmp_path / "loop").write_text("@loop")
    (tmp_path / "binary").write_bytes(bytes(range(256)))
    for name, cause in [
        ("absent", "No such file"),
        ("", "No such file"),
        (".", "not a regular file"),
        ("pipe", "not a regular file"),
        (os.devnull, "not a regular file"),
        ("huge", "too large"),
        ("empty", "in 'empty': the modulus is empty"),
        ("loop", "cannot parse"),
        ("binary", "cannot parse"),
        ("a\0b", "no file can have that name"),
    ]:
        assert cause in refusal(f"@{name}")


PIECES = [*"0129afxep_-+*/^(){}:=,;'\"#\\ \n\u00b2\u2212", "**", "<<", "0x", "99", "8191", "bn254", "p256"]


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_gives_an_integer_or_a_short_refusal(text):
    text = text.replace("@", "")
    try:
        assert read_integer(text).bit_length() < 12_000
    except ModulusError:
        refusal(text)


def _joined(parts):
    return st.tuples(parts, st.sampled_from(["+", " - ", "*"]), parts).map("".join) | parts.map("({})".format)


TERMS = st.from_regex(r"-?([1-9][0-9]{0,3}|0x[0-9a-f]{1,4})(\*\*[0-9])?|\([1-9]<<[0-9]\+1\)", fullmatch=True)


@seeded
@given(st.recursive(TERMS, _joined, max_leaves=8))
def test_expressions_agree_with_python(text):
    assert read_integer(f"({text})") == read_integer(f"({text})".replace("**", "^")) == eval(text)
