"""What influence providers, edits and policies share: one canonical name."""

import dataclasses
from typing import ClassVar


class Part:
    """An object that the command line and stored files know by its `name`.

    Attributes:
        keyword: the short name under which the class is registered. A class without one, such as a
            user's own, is known as `module:Class`. A subclass does not inherit it.
        spelt: how many of a dataclass's first fields the name gives even where they have their defaults.
    """

    keyword: ClassVar[str | None] = None
    spelt: ClassVar[int] = 0

    @property
    def name(self) -> str:
        """The keyword, then a dataclass's fields after colons, less the last ones if those are the defaults."""
        kind = type(self)
        fields: list[dataclasses.Field] = list(dataclasses.fields(self)) if dataclasses.is_dataclass(self) else []
        while len(fields) > self.spelt and getattr(self, fields[-1].name) == fields[-1].default:
            fields.pop()
        settings = [_word(getattr(self, field.name)) for field in fields]
        return ":".join([vars(kind).get("keyword") or import_name(kind), *settings])


def import_name(thing: object) -> str:
    """`module:name` of a class or function, or of another object's class."""
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{named.__qualname__}"  # type: ignore[attr-defined]


def _word(setting: object) -> str:
    return str(setting).removesuffix(".0") if isinstance(setting, float) else str(setting)
