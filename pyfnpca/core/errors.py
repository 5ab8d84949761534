"""Messages that hold the names of arguments as data, so that R and the shell can use their own."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Term(NamedTuple):
    """An argument, or another word that depends on the caller's language, as Python spells it."""

    name: str
    value: Any = None

    def spelled(self, names: Mapping[str, str], equals: str) -> str:
        if (whole := f"{self.name}={self.value}") in names:
            return names[whole]
        name, equals = (names[self.name], equals) if self.name in names else (self.name, "=")
        value = self.value
        if isinstance(value, tuple | list):  # several, each spelt already
            # A shell takes a pair after one flag, and a list as that flag over again.
            between = " " if isinstance(value, tuple) else f" {name} "
            value = between.join(value) if equals == " " else f"[{', '.join(value)}]"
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


def advice(text: str) -> Message:
    """A further sentence of our own, with no text of the user's, in which `name` is an option."""
    parts = f" {text}".split("`")
    return Message(*(option(part) if k % 2 else part for k, part in enumerate(parts)))


Readings = dict[str, dict[str, Any]]  # when each is right, and the options that choose it


def ask(cause: str, readings: Readings) -> InputError:
    """The error for input that can be read in several ways.

    Examples:
        >>> print(ask("Ids recur.", {"if they are classes": {"layout": "wide", "id": 0}}))
        Ids recur. Set layout='wide' and id=0 if they are classes.
    """

    def spelt(value: Any) -> Any:
        return type(value)(map(repr, value)) if isinstance(value, tuple | list) else repr(value)

    parts: list[Any] = [cause]
    for meaning, options in readings.items():
        terms = [part for name in options for part in (" and ", Term(name, spelt(options[name])))]
        parts += [" Set ", *terms[1:], f" {meaning}."]
    return InputError(*parts)
