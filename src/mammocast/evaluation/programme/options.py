"""The options of the programme analyses. It imports nothing heavy, so that `--help` can show defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

from mammocast.errors import MammocastError, option

_SHARES = ("rule_out", "single_read", "second_reader", "safety_net", "capacity")


@dataclass(frozen=True, kw_only=True)
class ProgrammeOptions:
    """The part of `Options` that concerns a screening programme. Shares are fractions of all screens.

    Attributes:
        rule_out: Shares of the lowest scores that no radiologist reads.
        single_read: Shares of the lowest scores that one radiologist reads instead of two.
        second_reader: Shares of the highest scores that AI flags when it replaces the second reader.
        safety_net: Shares of the highest scores that are recalled whatever the radiologists said.
        margin: The share of recalled cancers that a pathway may lose and still be non-inferior.
        capacity: Shares of the screen-negative women who can be offered supplemental MRI.
        horizon: The years after a negative screen in which a cancer counts for supplemental MRI.
        reference: For a subgroup column, the level that the others are compared with. Default: the largest.
        clinical: The clinical model over which the added value of the other models is measured.
    """

    rule_out: Sequence[float] = (0.2, 0.4, 0.5, 0.6, 0.8)
    single_read: Sequence[float] = (0.5, 0.7, 0.9)
    second_reader: Sequence[float] = (0.02, 0.05, 0.1)
    safety_net: Sequence[float] = (0.005, 0.01, 0.02)
    margin: float = 0.05
    capacity: Sequence[float] = (0.02, 0.05, 0.1, 0.2)
    horizon: int = 2
    reference: Mapping[str, str] = field(default_factory=dict)
    clinical: str | None = None

    def __post_init__(self) -> None:
        for name in _SHARES:
            given = getattr(self, name)
            shares = [given] if isinstance(given, Real | str) else given
            for share in shares:
                _require_share(name, share)
            object.__setattr__(self, name, tuple(sorted(set(map(float, shares)))))
        if not self.capacity:
            raise MammocastError(f"{option('capacity')} is empty. Give at least one share, such as 0.05.")
        _require_share("margin", self.margin)
        if self.horizon not in range(1, 6):
            raise MammocastError(f"{option('horizon')} is {self.horizon}. Give whole years, from 1 to 5.")


def _require_share(name: str, share: object) -> None:
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise MammocastError(f"{option(name)} is {share}. Give a fraction between 0 and 1: 0.05 means 5%.")
