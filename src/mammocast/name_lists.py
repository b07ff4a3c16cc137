"""Options that choose some of a few names, as in `--tasks detection,risk`."""

from collections.abc import Collection, Sequence

from mammocast.errors import MammocastError


def chosen_names[Name: str](
    given: str | Collection[str] | None, options: Sequence[Name], option: str
) -> tuple[Name, ...]:
    """Check the given names and return them in the order of `options`. None stands for all of them."""
    if given is None:
        return tuple(options)
    asked = {name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given)}
    if not asked or not asked <= set(options):
        wrong = min(asked.difference(options), default="")
        raise MammocastError(f"{option} has no choice {wrong!r}. Choose among {', '.join(options)}.")
    return tuple(name for name in options if name in asked)
