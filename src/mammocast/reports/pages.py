"""The templates that all reports are made from."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from mammocast.version import __version__


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("mammocast.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["version"] = __version__
    return templates
