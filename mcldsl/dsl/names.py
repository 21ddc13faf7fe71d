"""Which names may reach generated C."""

import re

from .site import error

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")
_SCALAR_TYPES = frozenset({"char", "double", "int", "unsigned", "void"})

KEYWORDS = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires restrict return short signed sizeof static
    static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename
    typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq NULL""".split()  # noqa: SIM905
)

# The types of the C and POSIX headers that a program is likely to include beside ours.
_STANDARD_TYPE = re.compile(
    r"(u?int(_least|_fast)?(8|16|32|64|ptr|max)|s?size|ptrdiff|max_align|wchar|wint|float|double|l{0,2}div"
    r"|fpos|time|clock|off|pid|uid|gid|id|mode|key|dev|ino|fenv|mbstate|locale|timer|sigset|pthread|nullptr)_t"
)

# Their macros, those that compilers define, and the namespace of C++.
_STANDARD_NAME = re.compile(
    r"(U?INT(_LEAST|_FAST)?(8|16|32|64|PTR|MAX)|SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC)_(MIN|MAX|WIDTH|C)"
    r"|offsetof|assert|errno|stdin|stdout|stderr|EOF|NAN|INFINITY|complex|linux|unix|std"
)

# NAME.h and libNAME.a are found before the system's files, once their folder is on the search paths.
_SYSTEM_FILES = frozenset(
    """alloca ctype endian fcntl features fenv inttypes limits locale math pthread sched setjmp signal stdarg
    stdatomic stdbool stddef stdint stdio stdlib string strings threads time unistd wchar wctype
    c dl gcc m rt""".split()  # noqa: SIM905
)


def problem(name: object, *, private: bool = False) -> str | None:
    """Why `name` cannot be used in a header, or None. A private name reaches only the object file."""
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        return "is no C identifier: use at most 200 ASCII letters, digits and _, and no digit first"
    if private:
        return None
    if name in KEYWORDS:
        return "is a keyword of C or C++"
    if name.startswith("_") or "__" in name:
        return "is reserved in C or C++, as it begins with _ or holds __"
    if _STANDARD_TYPE.fullmatch(name):
        return "is a type of the C library"
    if _STANDARD_NAME.fullmatch(name):
        return "is taken by the C library or the compiler"
    return None


def library_problem(name: object) -> str | None:
    """Why `name` cannot name a library and its files, or None."""
    if isinstance(name, str) and name in _SYSTEM_FILES:
        return "would hide a header or a library of the system"
    return problem(name)


def check(name: object, what: str, *, private: bool = False) -> None:
    if reason := problem(name, private=private):
        raise error(f"{name!r:.80}, as {what}, {reason}")


def check_type(name: object) -> None:
    if not (isinstance(name, str) and (name in _SCALAR_TYPES or _STANDARD_TYPE.fullmatch(name))):
        check(name, "a C type")
