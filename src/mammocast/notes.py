"""Sentences for people that carry a code for programs, so that no logic has to read their wording."""

from enum import StrEnum
from typing import Any, Self


class Code(StrEnum):
    """A family of codes. Each member is written as its value and the meaning that the manual lists."""

    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.meaning = value, meaning
        return member


class Note(str):
    """A note on an exam, the reason why a file was skipped, or a model's limitation.

    It is a string that holds the text. The wording may change between releases, but `code` does not.

    Example:
        >>> note = Note("one_breast", "only the left breast was imaged")
        >>> note.code, str(note)
        ('one_breast', 'only the left breast was imaged')
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = str(code)
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        """In JSON, a note is an object with a `code` and a `text`."""
        from pydantic_core import core_schema

        def read(value: object) -> Note:
            match value:
                case Note():
                    return value
                case {"code": str(code), "text": str(text)}:
                    return cls(code, text)
            raise ValueError("it needs a code and a text")

        write = core_schema.plain_serializer_function_ser_schema(
            lambda note: {"code": note.code, "text": str(note)}
        )
        return core_schema.no_info_plain_validator_function(read, serialization=write)
