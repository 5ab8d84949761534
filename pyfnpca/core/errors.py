"""Messages that hold the names of arguments as data, so that R and the shell can use their own."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Term(NamedTuple):
    """An argument, or another word that depends on the caller's language, as Python spells it."""

    name: str
    value: Any = None

    def spelled(self, names: Mapping[str, str], equals: str) -> str:
        name, equals = (names[self.name], equals) if self.name in names else (self.name, "=")
        value = self.value
        if isinstance(value, tuple):  # several, each spelt already
            value = " ".join(value) if equals == " " else f"[{', '.join(value)}]"
        return name if value is None else f"{name}{equals}{value}".rstrip()


def option(name: str) -> Term:
    """An argument for the reader to set: `name=` in Python."""
    return Term(name, "")


class Message(Exception):
    """Made of text, terms and other messages. Text may be the user's, and is never rewritten.

    Examples:
        >>> error = InputError("Cannot read lam.csv. Lower ", Term("lam", 5), ".")
        >>> error.terms, error.spelled({"lam": "--lam"}, " ")
        (('lam',), 'Cannot read lam.csv. Lower --lam 5.')
    """

    def parts(self) -> Iterator[Any]:
        for part in self.args:
            yield from part.parts() if isinstance(part, Message) else [part]

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts() if isinstance(part, Term))

    def spelled(self, names: Mapping[str, str], equals: str = "=") -> str:
        """The message with these names for its terms, and `equals` before a term's value."""
        parts = self.parts()
        return "".join(p.spelled(names, equals) if isinstance(p, Term) else str(p) for p in parts)

    def __str__(self) -> str:
        return self.spelled({})


class InputError(Message, ValueError):
    """Data or a setting that cannot be used. `terms` lists the arguments that it names."""
