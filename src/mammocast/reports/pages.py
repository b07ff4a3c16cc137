"""The templates that all reports are made from."""

import json
import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from mammocast.version import __version__

_INDENTS_AND_COMMENT_LINES = re.compile(r"^\s*(//.*\n\s*)*", re.MULTILINE)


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
    templates.globals["scripts"] = _scripts
    return templates


@cache
def _scripts(*names: str) -> str:
    """The scripts as one text. Every exam's page repeats them, so their comments and indents are left out."""
    texts = (environment().get_template(name).render() for name in names)
    return _INDENTS_AND_COMMENT_LINES.sub("", "\n".join(texts))


def data_script(content: object) -> str:
    """A script for `loadData` in `common.js`. A page opened from disk has no other way to load data."""
    return f"document.currentScript.content = {json.dumps(content, separators=(',', ':'))};"
