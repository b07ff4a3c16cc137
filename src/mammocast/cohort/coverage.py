"""For how long a registry would have recorded a patient's cancer."""

from dataclasses import dataclass
from datetime import date

from mammocast.cohort.rules import FollowUpMeaning, require_choice
from mammocast.errors import MammocastError, option


@dataclass(frozen=True)
class Coverage:
    """What the user says of a registry: up to which day it lists every cancer, and what follow-up means."""

    complete_until: date | None = None
    followup_means: FollowUpMeaning | None = None

    def __post_init__(self) -> None:
        if self.followup_means is not None:
            require_choice("followup_means", self.followup_means, FollowUpMeaning)
        if self.followup_means == FollowUpMeaning.LAST_VISIT and not self.complete_until:
            raise MammocastError(
                "If last_followup_date is only the last visit, follow-up ends when the registry does. Give "
                f"the day up to which it lists every cancer as {option('registry_complete_until')}."
            )

    def followed_until(self, last_followup_date: date | None) -> date | None:
        own = None if self.followup_means == FollowUpMeaning.LAST_VISIT else last_followup_date
        return min(filter(None, (own, self.complete_until)), default=None)
