"""The codes of the reasons why `evaluate` and `calibrate` leave an exam out."""

from mammocast.notes import Code


class LeftOutCode(Code):
    """Why an exam is in no statistic of `evaluate` or `calibrate`, in the column `code` of `left_out.csv`."""

    OUTSIDE_WHERE = "outside_where", "It does not have the values that `--where` asks for"
    OTHER_SPLIT = "other_split", "Its patient is in another split, or in none"
    NO_OUTCOME = "no_outcome", "The outcomes table gives it no outcome for this analysis"
    NO_FOLLOW_UP = "no_follow_up", "It has neither a cancer nor any follow-up"
    OTHER_ENDPOINT = "other_endpoint", "Its cancer is not known to be invasive, under `--endpoint invasive`"
    EARLY_CANCER = "early_cancer", "Its cancer falls within `--exclude-cancers-within`"
    ZERO_WEIGHT = "zero_weight", "Its sampling weight is 0"
    NO_READING = "no_reading", "No reader read it"
    NO_RECALL_DECISION = "no_recall_decision", "No table says whether it was recalled"
    NO_SCORE_ROW = "no_score_row", "A model's table has no row for it"
    NO_SCORE = "no_score", "A model gave it no score"
    OTHER_MODEL = "other_model", "Another model than the one chosen scored it"
    SEEN_BY_MODEL = "seen_by_model", "A model learned from its patient, or was calibrated on her"
    NOT_JOINED = "not_joined", "It has a score or a reading, but no single row of the outcomes table"
