"""Starting and finishing searches, one at a time or on all cores."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bornlm.compute.threads import in_parallel, thread_count
from bornlm.errors import BornlmError, as_list, check_type, finite_number, whole_number
from bornlm.inference.beam_histories import BeamHistories, new_histories
from bornlm.speech.decoding.ctc_beam import Pruning
from bornlm.speech.decoding.emissions import as_matrix
from bornlm.speech.decoding.hotwords import checked_phrases
from bornlm.speech.decoding.rules import CallRules, RuleMaker
from bornlm.speech.decoding.search import UtteranceSearch
from bornlm.speech.decoding.transcripts import Transcript, WordReader

if TYPE_CHECKING:
    from bornlm.acceptors.regex import Pattern

WIDEST_BEAM = 1_000_000
_LARGEST_WEIGHT = 1e6


@dataclass(frozen=True)
class SearchSettings:
    weight: float
    bonus: float
    hotword_bonus: float
    beam: int
    margin: float
    token_floor: float
    frame_seconds: float
    recombines: bool = True  # whether only the best is kept of the texts that end in the same few words

    def __post_init__(self) -> None:
        object.__setattr__(self, "beam", whole_number("`beam`", self.beam, 1, WIDEST_BEAM))
        for name in ("weight", "bonus", "hotword_bonus", "margin", "token_floor", "frame_seconds"):
            value = finite_number(f"`{name}`", getattr(self, name))
            least = 0 if name in ("weight", "margin", "frame_seconds") else -_LARGEST_WEIGHT
            if not least <= value <= _LARGEST_WEIGHT:
                raise BornlmError(f"`{name}` must be from {least:,.0f} to {_LARGEST_WEIGHT:,.0f}, not {value:g}")
            object.__setattr__(self, name, value)

    def for_lists(self, n: int) -> "SearchSettings":
        """Texts that differ only early on must be kept, and a beam must hold more than the list."""
        n = whole_number("`n`", n, 1, WIDEST_BEAM // 2)
        return self if n == 1 else replace(self, beam=max(self.beam, 2 * n), recombines=False)


class Searcher:
    """Keeps the histories of finished searches for the next ones, which saves making them and scoring common starts."""

    def __init__(self, maker: RuleMaker) -> None:
        self.maker = maker
        self._idle: list[BeamHistories] = []

    def rules(self, hotwords: Iterable[str] | None, pattern: "str | Pattern | None") -> CallRules:
        if pattern is not None and not isinstance(pattern, str):
            from bornlm.acceptors.regex import Pattern

            check_type("`pattern`", pattern, Pattern, "a str, or what model.compile returns")
        return self.maker.for_call(checked_phrases(hotwords), pattern)

    def start(self, rules: CallRules, settings: SearchSettings) -> UtteranceSearch:
        try:
            histories = self._idle.pop()
        except IndexError:
            histories = new_histories(self.maker.language.terms)
        arrays = rules.arrays(settings.weight, settings.bonus, settings.hotword_bonus)
        slack = max(settings.bonus, 0.0) + rules.hotwords.largest_step * max(settings.hotword_bonus, 0.0)
        pruning = Pruning(settings.beam, settings.margin, settings.token_floor, slack, settings.recombines)
        reader = WordReader(rules.alphabet.texts, rules.name_of, settings.frame_seconds)
        return UtteranceSearch(arrays, pruning, histories, rules.alphabet.tokens, reader)

    def finish(self, search: UtteranceSearch, n: int) -> list[Transcript]:
        transcripts = search.finish(n)
        self._idle.append(search.histories)
        return transcripts

    def best(
        self, emissions: Any, rules: CallRules, settings: SearchSettings, n: int, history: Sequence[int] = ()
    ) -> list[Transcript]:
        search = self.start(rules, settings)
        search.start_after(history)
        search.feed(emissions)
        return self.finish(search, n)

    def best_of_each(
        self, utterances: Mapping[str, Any], rules: CallRules, settings: SearchSettings, n: int
    ) -> dict[str, list[Transcript]]:
        """Each thread takes the next utterance when it is free. An error names the first that has one."""
        check_type("`utterances`", utterances, Mapping, "a dict from each id to its emissions")
        results: dict[str, list[Transcript]] = {key: [] for key in utterances}
        errors: dict[str, BornlmError] = {}
        waiting, lock = list(results)[::-1], threading.Lock()

        def job(_: int) -> None:
            while not errors:
                try:
                    with lock:
                        if not waiting:
                            return
                        key = waiting.pop()
                        emissions = utterances[key]
                    results[key] = self.best(emissions, rules, settings, n)
                except BornlmError as error:
                    errors[key] = error

        in_parallel(job, thread_count(len(results)))
        for key in filter(errors.__contains__, results):
            raise BornlmError(f"utterance {key}: {errors[key]}")
        return results


def named_batch(batch: Iterable[Any], lengths: Iterable[int] | None) -> dict[str, Any]:
    """Each array by its index, without its padding."""
    if isinstance(batch, Mapping | str) or not isinstance(batch, Iterable) or getattr(batch, "ndim", 3) != 3:
        raise BornlmError("a batch is a list of arrays, or one array of the shape (utterances, frames, tokens)")
    arrays = list(batch)
    if lengths is not None:
        counts = as_list("`lengths`", lengths.tolist() if hasattr(lengths, "tolist") else lengths, "a list of numbers")
        if len(counts) != len(arrays):
            raise BornlmError(f"`lengths` must have a number for each of the {len(arrays):,} utterances")
        pairs = zip(map(as_matrix, arrays), counts, strict=True)
        arrays = [array[: whole_number("each of `lengths`", count, 0, len(array))] for array, count in pairs]
    return {str(index): array for index, array in enumerate(arrays)}
