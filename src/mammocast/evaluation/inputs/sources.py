"""Dividing tables of scores among the models that made them, so that no two models' scores are pooled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.model_ids import (
    ModelChoice,
    card_of,
    described,
    has_full_fingerprint,
    is_same_model,
    model_in_cell,
)
from mammocast.evaluation.inputs.runs import Run, RunRecord
from mammocast.evaluation.inputs.scores import further_suffixes, own_columns
from mammocast.evaluation.numbers import counted
from mammocast.exams.old_results import old_note_codes
from mammocast.exams.results import ModelId
from mammocast.models.card import ModelCard
from mammocast.models.tasks import Task
from mammocast.stats.arrays import Flags
from mammocast.tables.cells import is_missing
from mammocast.tables.links import Link


@dataclass(frozen=True, eq=False)
class ScoreSource:
    """One model's rows of a table of scores. Sources that share a `name` are parts of one model's scores.

    `link` holds this model's rows, and `whole_link` all the table's. Its columns end in `suffix`.
    """

    name: str
    run: Run
    link: Link
    whole_link: Link
    suffix: str
    model_id: ModelId | None
    card: ModelCard | None
    has_risk_factors: bool
    scored_rows: int

    def has_note(self, code: str) -> Flags:
        """The exams that have a note with this code."""
        table = self.link.table
        if "note_codes" in table:
            codes = table.parse("note_codes", lambda cell: code in cell.split(" | "))
        else:
            codes = table.parse("notes", lambda cell: code in old_note_codes(cell).split(" | "))
        found = np.array([*map(bool, codes)])
        return self.link.only(found[self.link.rows]).has_row


def score_sources(
    links: Mapping[Run, Link], wanted_exams: Flags, task: Task, choices: Sequence[ModelChoice]
) -> list[ScoreSource]:
    """Make a source of each model in each table. With `choices`, the other models' rows are passed over."""
    records = {run: run.record(task) for run in links}
    cards = [card for record in records.values() for card in record.cards.values()]
    cards += [choice.card for choice in choices if choice.card]
    # The models that share one set of columns, for each such set.
    slots = [
        list(_sources_in(run, link, suffix, records[run], cards, wanted_exams, task))
        for run, link in links.items()
        for suffix in ("", *further_suffixes(link.table, task, records[run].cards))
    ]
    sources = []
    for slot in slots:
        if choices and any(source.model_id for source in slot):
            picks = [[source for source in slot if choice.fits(source.model_id)] for choice in choices]
        else:
            picks = [slot]
        for pick in picks:
            if len(pick) > 1:
                raise _several_models(pick)
            sources += pick
    found = [source.model_id for slot in slots for source in slot if source.model_id]
    for choice in choices:
        if found and not any(map(choice.fits, found)):
            raise _other_model(choice, found)
    return _named_apart(list(dict.fromkeys(sources)))


def _sources_in(
    run: Run,
    link: Link,
    suffix: str,
    record: RunRecord,
    cards: Sequence[ModelCard],
    wanted_exams: Flags,
    task: Task,
) -> Iterator[ScoreSource]:
    """A row's own cell says who made it. The run's record speaks only for rows that do not say."""
    table, recorded = link.table, record.cards.get(suffix)
    unstated = recorded.model_id if recorded else None
    model_of_cell = {
        cell: model_in_cell(cell, task, suffix) or unstated for cell in set(table.text("models"))
    }
    models = [model_of_cell[cell] for cell in table.text("models")]
    columns = [table.text(column) for column in own_columns(table, task, suffix).values()]
    scored = defaultdict(list)
    for row, exam in link.pairs():
        cells = (column[row] for column in columns)
        if wanted_exams[exam] and (not columns or any(cell and not is_missing(cell) for cell in cells)):
            scored[models[row]].append(row)
    for group in _same_models(list(scored)) or [[unstated]]:
        model, others = group[0], set(scored).difference(group)
        is_its = np.array([models[row] not in others for row in link.rows.tolist()])
        card = card_of(model, [recorded, *cards] if recorded else cards) if model else None
        own_name = suffix.removeprefix("_") or (model.name if model else run.default_name)
        name = run.name if run.name and not suffix else own_name
        count = sum(len(set(scored.get(member, ()))) for member in group)
        yield ScoreSource(
            name, run, link.only(is_its), link, suffix, model, card, record.has_risk_factors, count
        )


def _same_models(models: Sequence[ModelId | None]) -> list[list[ModelId | None]]:
    """Group the spellings of each model, with a full fingerprint first. A doubtful spelling stands alone."""
    groups: list[list[ModelId | None]] = []
    for model in sorted(models, key=lambda model: not (model and has_full_fingerprint(model))):
        fitting = [group for group in groups if _are_same(group[0], model)]
        if len(fitting) == 1:
            fitting[0].append(model)
        else:
            groups.append([model])
    return groups


def _are_same(first: ModelId | None, second: ModelId | None) -> bool:
    return is_same_model(first, second) if first and second else first == second


def _several_models(sources: Sequence[ScoreSource]) -> MammocastError:
    listed = "; ".join(
        f"{described(one.model_id)} in {counted(one.scored_rows, 'rows')}" for one in sources[:10]
    )
    return MammocastError(
        f"{sources[0].link.table.path} holds the scores of {len(sources)} models ({listed}), which cannot be "
        f"pooled. Choose one with {option('model')}, by its name, fingerprint or folder, or score all the "
        "exams with one model."
    )


def _other_model(choice: ModelChoice, found: Sequence[ModelId]) -> MammocastError:
    weights = choice.card.fingerprint.partition("-")[0] if choice.card else None
    kind = (
        "calibration" if any(model.fingerprint.partition("-")[0] == weights for model in found) else "model"
    )
    return MammocastError(
        f"The scores came from another {kind} ({', '.join(dict.fromkeys(map(described, found)))}) than "
        f"{choice.text}. Give the model that made these scores, or run `predict` again with this one."
    )


def _named_apart(sources: Sequence[ScoreSource]) -> list[ScoreSource]:
    """Give different models different names, since sources that share a name are pooled."""
    names = {source: source.name for source in sources}
    for label in (lambda source: source.run.default_name, lambda source: described(source.model_id)):
        clashing = {name for name, _, _ in _clashes(names)}
        names |= {
            source: f"{source.name} ({label(source)})"
            for source in sources
            if names[source] in clashing and not source.run.name
        }
    for name, first, second in _clashes(names):
        raise MammocastError(
            f"The name {name} is given to the scores of two models ({described(first.model_id)}; "
            f"{described(second.model_id)}), or to runs with and without risk factors. Name each on its own."
        )
    return [replace(source, name=name) for source, name in names.items()]


def _clashes(names: Mapping[ScoreSource, str]) -> Iterator[tuple[str, ScoreSource, ScoreSource]]:
    for first, second in combinations(names, 2):
        is_same = (
            _are_same(first.model_id, second.model_id) and first.has_risk_factors == second.has_risk_factors
        )
        if names[first] == names[second] and not is_same:
            yield names[first], first, second
