"""The sentences of `evaluate workflow`: what each pathway found, and what a replay assumes."""

from collections.abc import Iterator, Sequence

import numpy as np

from mammocast.evaluation.numbers import counted, percent_text
from mammocast.evaluation.options import Options
from mammocast.evaluation.programme.measures import share_text
from mammocast.evaluation.programme.pathways import SECOND_READER, Pathway
from mammocast.evaluation.programme.recorded import Recorded
from mammocast.evaluation.programme.trials import IF_FOUND, INFERIOR, NON_INFERIOR, NOT_SHOWN, Trial
from mammocast.evaluation.results import Metric
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags

_VERDICTS = {
    NON_INFERIOR: "It is non-inferior at the {} margin.",
    IF_FOUND: "It is non-inferior at the {} margin only if flagged cancers are found.",
    NOT_SHOWN: "It is not shown to be non-inferior at the {} margin.",
    INFERIOR: "It is inferior at the {} margin.",
}


def finding(trials: Sequence[Trial], options: Options) -> str:
    """Describe one pathway, at the setting nearest to its usual one."""
    pathway, screens = trials[0].pathway, trials[0].screens
    distances = [abs(share - pathway.usual_share) for share in getattr(options, pathway.name)]
    trial, margin = trials[int(np.argmin(distances)) if distances else 0], options.margin

    def out_of(count: Metric, cancers: Flags) -> str:
        return f"{count.text_parts[0]} of {screens.sample.total(cancers):,.0f}"

    work, recalls = trial.workload_change.value or 0, trial.recalls_difference.value or 0
    effects = [f"{'save' if work < 0 else 'add'} {percent_text(abs(work))} of the reading"] * bool(work)
    effects.append(f"{'avoid' if recalls < 0 else 'add'} {counted(round(abs(recalls)), 'recalls')}")
    if pathway.can_lose:
        effects.append(f"lose {out_of(trial.lost, screens.screen_detected)} screen-detected cancers")
    if pathway.can_gain:
        flagged = trial.flagged("interval", screens.interval)
        effects.append(f"flag {out_of(flagged, screens.interval)} interval cancers")
    sentence = f"{pathway.title} ({trial.setting}) would {', '.join(effects[:-1])} and {effects[-1]}."
    return (
        f"{sentence} {_VERDICTS[trial.verdict(margin)].format(share_text(margin))}"
        if pathway.can_lose
        else sentence
    )


def assumptions(study: Study, readings: Recorded, pathways: Sequence[Pathway]) -> Iterator[str]:
    yield (
        "Radiologists would read as they did. In practice they would know the score, or that low scores had "
        "been taken out, and only a prospective study can show how that changes their calls."
    )
    yield (
        "A flagged interval cancer may not have been found: the flag may lie elsewhere in the breast, and "
        "assessment may have shown nothing. A lost cancer might still have been found at the next round."
    )
    if SECOND_READER in pathways:
        yield (
            "When AI disagrees with the first reader, the recorded arbiter decides. If the screen had none, "
            "the second reader stands in, so the recorded decision stays."
        )
    elif not readings.is_unread.all():
        yield "No screen was double read, so single reading and AI as second reader cannot be replayed."
    yield from readings.assumptions()
    for model in study.models:
        if unscored := int(np.isnan(study.everyone.of(model.at())).sum()):
            yield (
                f"{counted(unscored, 'screens')} had no score from {model.name}: read as before in every "
                "pathway."
            )
    yield (
        "Each interval takes its threshold as fixed, and none is adjusted for the number of pathways tried. "
        "Choose the pathway and the margin before looking at the results."
    )
