"""Which breast and which view a DICOM header describes."""

import re
from functools import lru_cache

from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.tags import Header, frame_scopes, items, text
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Laterality, View

# PS3.16 CID 4014 and 4015, as (SNOMED CT, legacy) values. Schemes and meanings are spelt many ways.
_VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
    "XCC": ("399265009", "R-102CF"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "SPECIMEN": ("127457009", "G-8310"),
}
STANDARD_VIEW_CODES = {
    View.CC: (_VIEW_CODES["CC"][0], "cranio-caudal"),
    View.MLO: (_VIEW_CODES["MLO"][0], "medio-lateral oblique"),
}
# The values of PatientOrientation with which each breast is usually hung.
USUAL_ORIENTATIONS: dict[tuple[str, ...], Laterality] = {
    ("A", "R"): Laterality.LEFT,
    ("A", "FR"): Laterality.LEFT,
    ("P", "L"): Laterality.RIGHT,
    ("P", "FL"): Laterality.RIGHT,
}
_EXCLUDING_MODIFIER_CODES = {
    "spot compression view": ("399055006", "R-102D7"),
    "magnified view": ("399163009", "R-102D6"),
    "implant-displaced view": ("399209000", "R-102D5"),
    "cleavage view": ("399161006", "R-102D2"),
    "axillary tail view": ("399011000", "R-102D1"),
    "tangential view": ("399110001", "R-102C2"),
    "rolled view": (
        *("399197002", "R-102D3", "399226006", "R-102D4"),
        *("414493004", "R-102CA", "415670009", "R-102C9"),
    ),
}
_VIEW_BY_CODE = {code: name for name, codes in _VIEW_CODES.items() for code in codes}
_MODIFIER_BY_CODE = {code: name for name, codes in _EXCLUDING_MODIFIER_CODES.items() for code in codes}
_STANDARD_VIEWS, _SIDES = set(View), set(Laterality)
_SPELT_OUT = {"CRANIOCAUDAL": "CC", "MEDIOLATERALOBLIQUE": "MLO"}
_VIEW_NAMES = "|".join(_VIEW_CODES)
_VIEW_IN_DESCRIPTION = re.compile(rf"\b(?:(L|R|LEFT|RIGHT) ?)??({_VIEW_NAMES})\b")
_VIEW_AS_TEXT = re.compile(rf"(L|R|LEFT|RIGHT)??({_VIEW_NAMES}|{'|'.join(_SPELT_OUT)})(L|R|LEFT|RIGHT)?")


@lru_cache(maxsize=256)
def words(value: str) -> str:
    """Upper-case words, one space apart."""
    return " ".join(re.findall(r"[A-Z0-9]+", value.upper()))


@lru_cache(maxsize=256)
def parse_view(value: str) -> tuple[Laterality | None, str]:
    """Split text such as "RMLO" or "left cranio-caudal" into a side and a view's name."""
    compact = words(value).replace(" ", "")
    if not (match := _VIEW_AS_TEXT.fullmatch(compact)):
        return None, compact
    side = match[1] or match[3]
    return (Laterality(side[0]) if side else None), _SPELT_OUT.get(match[2], match[2])


def parse_orientation(value: str) -> tuple[str, ...]:
    """Split text such as "A\\FR" or "P L" into the directions of a picture's right and of its bottom."""
    directions = tuple(words(value).split())
    if len(directions) != 2 or not set("".join(directions)) <= set("APLRHF"):
        raise ValueError("expected the directions of the picture's right and bottom, such as A\\R or P\\FL")
    return directions


def excluding_modifier(header: Header) -> str | None:
    for scope in (*items(header, "ViewCodeSequence"), header):
        for modifier in items(scope, "ViewModifierCodeSequence"):
            if name := _MODIFIER_BY_CODE.get(text(modifier, "CodeValue")):
                return name
    return None


def read_view(header: Header) -> View:
    """The code and ViewPosition must agree. Looser text is used only where both are absent."""
    names = {parse_view(text(header, "ViewPosition"))[1]}
    for code in items(header, "ViewCodeSequence"):
        names.add(_VIEW_BY_CODE.get(text(code, "CodeValue")) or parse_view(text(code, "CodeMeaning"))[1])
    names.discard("")
    if not names and (orientation := parse_view(text(header, "PatientOrientation"))[1]) in _VIEW_CODES:
        names = {orientation}  # where CBIS-DDSM keeps it
    names = names or {view for _, view in _described_views(header)}
    if other := names - _STANDARD_VIEWS:
        raise UnusableImageError(FileCode.OTHER_VIEW, f"view {min(other)} is neither CC nor MLO")
    if len(names) != 1:
        raise UnusableImageError(FileCode.UNIDENTIFIED, _unsettled("view", names))
    return View(names.pop())


def read_laterality(header: Header) -> Laterality:
    """The image's own tags come first: `Laterality` describes a whole series."""
    own = {text(scope, "FrameLaterality") for scope in frame_scopes(header, "FrameAnatomySequence")}
    for candidates in (
        own | {text(header, "ImageLaterality")},
        {text(header, "Laterality")},
        {parse_view(text(header, "ViewPosition"))[0] or ""},
        {side for side, _ in _described_views(header)},
    ):
        if sides := {side.upper()[0] for side in candidates if side} - {"U"}:
            break
    if sides == {"B"}:
        raise UnusableImageError(FileCode.NOT_SCREENING, "the image shows both breasts")
    if len(sides) != 1 or not sides <= _SIDES:
        raise UnusableImageError(FileCode.UNIDENTIFIED, _unsettled("side", sides))
    return Laterality(sides.pop())


def _described_views(header: Header) -> list[tuple[str, str]]:
    return _VIEW_IN_DESCRIPTION.findall(words(text(header, "SeriesDescription")))


def _unsettled(what: str, found: set[str]) -> str:
    problem = f"gives the {what} as {' and '.join(sorted(found))}" if found else f"does not give the {what}"
    return f"the header {problem}; state it in an image table"
