"""Write the manual's page of codes from the source: python recipes/list_codes.py"""

from importlib import import_module
from pathlib import Path

import mammocast
from mammocast.notes import Code

PAGE = Path(__file__).parents[1] / "docs" / "codes.md"
INTRODUCTION = """\
# Codes

Every note, reason for skipping a file and limitation has a code beside its text. The wording may change
between releases, but the codes do not, so programs should read them.

| Where | Text | Code |
|---|---|---|
| `exam_scores.csv` | `notes` | `note_codes`, in the same order and with the same separator |
| `skipped.csv` | `reason` | `code` |
| `model.json` | `text` of each of `limitations` and `exam_notes` | `code` |
| Python | The note, which is a string | Its attribute `code` |

A model from another package may add codes of its own.
"""


def page() -> str:
    package = Path(mammocast.__file__).parent
    for path in package.rglob("codes.py"):
        import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
    families = [family for family in Code.__subclasses__() if family.__module__.startswith("mammocast.")]
    parts = [INTRODUCTION]
    for family in sorted(families, key=lambda family: family.__module__):
        rows = "".join(f"| `{code}` | {code.meaning} |\n" for code in family)
        parts.append(f"## {(family.__doc__ or '').rstrip('.')}\n\n| Code | Meaning |\n|---|---|\n{rows}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
