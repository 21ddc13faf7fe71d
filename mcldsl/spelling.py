"""From the text of a modulus, as people type, paste or save it, to an integer."""

import codecs
import os
import re
import stat

from mcldsl import primes
from mcldsl.errors import ModulusError
from mcldsl.expression import MAX_BITS, evaluate, from_digits, quote

# The largest modulus takes about 4,000 characters in OpenSSL's layout; the rest is room for comments.
_MAX_CHARACTERS = 1 << 16
_MAX_FILE_BYTES = 4 * _MAX_CHARACTERS

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u00d7\u00b7\u22c5\u2217\u2219", "*")
    | dict.fromkeys("\u2018\u2019\u201c\u201d", '"')
    | dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\u00ad\x1a", "")
)
_SUPERSCRIPTS = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_PLAIN_DIGITS = str.maketrans(_SUPERSCRIPTS, "0123456789")

# "p =", or OpenSSL's "Prime:" and "Modulus=". Before a colon, hex digits are a byte and not a label.
_LABEL = re.compile(r"[A-Za-z]\w{0,15} ?=|(?![0-9A-Fa-f]+ ?:)[A-Za-z]{1,16} ?:")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_ -]*")
_HEX = re.compile(r"(0[xX])?([0-9A-Fa-f][0-9A-Fa-f_:\s]*)")
# It starts like pasted hex, and no expression can: the first letter comes before any operator.
_DAMAGED_HEX = re.compile(r"(?=[0-9:\s]*[A-Fa-f])[0-9A-Fa-f:\s]{16}")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[, '][0-9]{3})+")
_OTHER_NOTATION = re.compile(r"0[bB][01]+|[0-9]+[eE][0-9]{1,2}")

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_integer(text: str) -> int:
    """The integer that a name, number, expression or @FILE stands for. It need not be a usable modulus."""
    if not text.lstrip().startswith("@"):
        return _from_argument(text)
    path = text.lstrip()[1:]
    contents = _decode(_read_file(path))
    try:
        return _from_text(contents)
    except ModulusError as error:
        raise ModulusError(f"in {quote(path, 120)}: {error}") from None


def _from_argument(text: str) -> int:
    try:
        return _from_text(text)
    except ModulusError:
        if os.path.isfile(text):
            raise ModulusError(f"{quote(text, 120)} is no modulus: to read that file, put @ first") from None
        raise


def _read_file(path: str) -> bytes:
    def unreadable(cause: object) -> ModulusError:
        return ModulusError(f"cannot read the modulus file {quote(path, 120)}: {cause}")

    try:
        expanded = os.path.expanduser(path)
        regular = stat.S_ISREG(os.stat(expanded).st_mode)
        if regular:  # a pipe or a device may block for ever, even in open()
            with open(expanded, "rb") as file:
                data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(error.strerror) from None
    except ValueError:
        raise unreadable("no file can have that name") from None
    if not regular:
        raise unreadable("it is not a regular file")
    if len(data) > _MAX_FILE_BYTES:
        raise unreadable(f"it is too large for a modulus of at most {MAX_BITS} bits")
    return data


def _decode(data: bytes) -> str:
    """An undecodable byte becomes U+FFFD, which is harmless in a comment and refused anywhere else."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")


def _from_text(text: str) -> int:
    if len(text) > _MAX_CHARACTERS:
        raise ModulusError(f"the text is too large for a modulus of at most {MAX_BITS} bits")
    text = _tidy(text)
    if not text:
        raise ModulusError("the modulus is empty: give a name, a number, an expression or @FILE")
    # Names come first because some, such as ed25519, are also hex.
    if prime := primes.by_name(text):
        return prime.value
    if _THOUSANDS.fullmatch(text):
        return from_digits(re.sub(r"\D", "", text), 10)
    if match := _HEX.fullmatch(text):
        return _from_digit_groups(text, prefixed=bool(match[1]), body=match[2])
    if _DAMAGED_HEX.match(text) and (stray := re.search(r"[^0-9A-Fa-f_:\s]", text)):
        raise ModulusError(f"cannot parse the modulus {quote(text)}: {stray[0]!r} is not a hex digit")
    if _NAME.fullmatch(text):
        raise _unknown_name(text)
    return evaluate(text)


def _tidy(text: str) -> str:
    """Drop comments, blank lines, a label and quotes; put ASCII in place of typographic signs."""
    text = text.translate(_TYPOGRAPHY)
    text = re.sub(f"[{_SUPERSCRIPTS}]+", lambda run: f"^({run[0].translate(_PLAIN_DIGITS)})", text)
    lines = (" ".join(line.partition("#")[0].split()).removesuffix("\\") for line in text.splitlines())
    text = "\n".join(filter(None, lines))
    if label := _LABEL.match(text):
        text = text[label.end() :]
    text = text.removesuffix(";").strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1].strip()
    return text


def _from_digit_groups(text: str, *, prefixed: bool, body: str) -> int:
    groups = body.replace("_", "").replace(":", " ").split()
    digits = "".join(groups)
    if ":" in body and any(len(group) != len(groups[-1]) or len(group) % 2 for group in groups[1:]):
        raise ModulusError(f"cannot parse the modulus {quote(text)}: the bytes between colons are uneven")
    if prefixed or ":" in body:
        return from_digits(digits, 16)
    if _OTHER_NOTATION.fullmatch(text):
        raise _ambiguous(text, "it may be hex, or binary or scientific notation")
    if not digits.isdecimal():
        return from_digits(digits, 16)

    named = primes.by_value(int(digits, 16))
    if len(groups) == 1:
        if named:
            raise _ambiguous(text, f"it looks decimal, but as hex it is {named.name}", hint=named.name)
        return from_digits(digits, 10)
    widths = {len(group) for group in groups[1:]}
    if named or (widths == {8} and len(groups[0]) <= 8) or (widths == {2} and digits[0] == "0"):
        return from_digits(digits, 16)
    # Twenty hex digits in a row seldom lack a letter, so long lines of digits are a wrapped decimal.
    if all(len(group) >= 20 for group in groups[:-1]):
        return from_digits(digits, 10)
    raise _ambiguous(text, "it may be decimal, hex or several numbers")


def _ambiguous(text: str, cause: str, hint: str | None = None) -> ModulusError:
    advice = f"write {hint} for that, or a sum such as N+0 for decimal" if hint else None
    advice = advice or "write hex with 0x, or decimal as one run of digits"
    return ModulusError(f"the modulus {quote(text)} is ambiguous: {cause}; {advice}")


def _unknown_name(name: str) -> ModulusError:
    completions = primes.completions(name)
    if len(completions) > 1:
        return ModulusError(f"the name {quote(name)} is ambiguous: it may be {', '.join(completions[:8])}")
    matches = completions or primes.near_matches(name)
    advice = f"did you mean {' or '.join(matches)}? " if matches else ""
    return ModulusError(f"unknown prime {quote(name)}: {advice}`mcldsl primes` lists the names")
