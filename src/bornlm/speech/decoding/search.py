"""The search of one utterance, whole or as it arrives: running the kernel, and making room for it."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.threads import raise_if_cancelled
from bornlm.errors import BornlmError
from bornlm.inference.beam_histories import FULL, BeamHistories, extend_once, tidied
from bornlm.inference.beam_tree import NO_PARENT, doubled, doubled_tree, keep_only, lineage, path_to
from bornlm.speech.decoding import frames as kernel
from bornlm.speech.decoding.ctc_beam import Paths, Pruning, candidate_arrays, new_beam
from bornlm.speech.decoding.emissions import Frames, frame_blocks
from bornlm.speech.decoding.hotwords import AFTER_BREAK
from bornlm.speech.decoding.tokens import AcousticTokens
from bornlm.speech.decoding.transcripts import Transcript, Word, WordReader
from bornlm.speech.decoding.writing import WritingRules

_NO_FRAMES = Frames(np.zeros(0, np.float32), np.zeros((0, 0), np.float32))


class UtteranceSearch:
    def __init__(
        self,
        rules: WritingRules,
        pruning: Pruning,
        histories: BeamHistories,
        tokens: AcousticTokens,
        reader: WordReader,
    ) -> None:
        self.histories = histories
        self.settled: list[Word] = []  # the words that all hypotheses start with
        self._rules, self._pruning, self._tokens, self._reader = rules, pruning, tokens, reader
        self._beam, self._clock = new_beam(pruning.width, rules.grammar.farthest + 1), 0
        first = self._beam.hypotheses[0]
        first["after_token"], first["token"], first["hotword_state"] = -np.inf, kernel.NO_TOKEN, AFTER_BREAK
        first["distance"], first["kept_for_distance"] = rules.grammar.distances[0], True

    @property
    def _live(self) -> Array:
        return self._beam.hypotheses[: self._beam.size[0]]

    def start_after(self, symbols: Sequence[int]) -> None:
        """Before any frame, give the model a history that is not part of the text."""
        for symbol in symbols:
            while (longer := extend_once(self.histories, int(self._live["history"][0]), symbol)) == FULL:
                self._tidy_histories(grow=False)
            self._live["history"] = longer

    def feed(self, emissions: Any) -> None:
        for block in frame_blocks(emissions, self._tokens, self._clock):
            self._run(block, ends=False)

    def finish(self, n: int) -> list[Transcript]:
        """The `n` best texts, or as many as the beam holds."""
        self._run(_NO_FRAMES, ends=True)
        live, transcripts = self._live, {}
        scores = live["acoustic"] + live["outlook"]
        for i in np.argsort(-scores, kind="stable").tolist():
            words = (*self.settled, *copy(self._reader).read(self._alignment(live["token_path"][i])))
            text = " ".join([word.text for word in words])
            if text not in transcripts:
                parts = scores[i], live["acoustic"][i], live["logprob"][i]
                transcripts[text] = Transcript(text, words, *map(float, parts))
            if len(transcripts) == n:
                break
        if not transcripts:
            raise BornlmError(f"no text that matches `pattern` fits in the {self._clock:,} frames")
        return list(transcripts.values())

    def unsettled(self) -> list[Word]:
        """The best hypothesis's words after the settled ones. The last may be unfinished."""
        best, reader = self._live[0], copy(self._reader)
        path = best["token_path" if best["after_token"] > best["after_blank"] else "blank_path"]
        return reader.read(self._alignment(path)) + reader.unfinished()

    def settle(self) -> None:
        """Read the part that all alignments share, and free it along with the alignments that were dropped."""
        live, paths = self._live, self._beam.paths
        in_use = live["after_token"] > -np.inf, live["after_blank"] > -np.inf
        token_paths = np.where(in_use[0], live["token_path"], live["blank_path"])
        ends = np.array([token_paths, np.where(in_use[1], live["blank_path"], token_paths)])
        kept = lineage(paths.tree, ends.ravel())
        parents = paths.tree.parents[kept[1:]]
        shared = min(ends.min(), parents[parents != kept[:-1]].min(initial=ends.min()))
        self.settled += self._reader.read(self._alignment(shared))
        live["token_path"], live["blank_path"] = keep_only(paths.tree, kept[kept >= shared], *paths[1:])[ends]
        paths.tree.parents[0] = NO_PARENT

    def _alignment(self, end: int) -> Any:
        paths = self._beam.paths
        nodes = path_to(paths.tree, end)
        return zip(*(column[nodes].tolist() for column in (paths.tree.labels, *paths[1:])), strict=True)

    def _run(self, frames: Frames, ends: bool) -> None:
        status, row, tidied_at = kernel.PAUSED, 0, -1
        while status != kernel.DONE:
            raise_if_cancelled()
            arguments = self._rules, self._pruning, self._beam, self.histories, frames
            status, row = kernel.search(*arguments, row, self._clock, ends)
            if status == kernel.HISTORIES_FULL:
                self._tidy_histories(grow=row == tidied_at)
                tidied_at = row
            elif status == kernel.CANDIDATES_FULL:
                self._beam = self._beam._replace(**candidate_arrays(2 * len(self._beam.candidates)))
            elif status == kernel.PATHS_FULL:
                self.settle()
                tree, *columns = self._beam.paths
                if 2 * (tree.size[0] + len(self._beam.hypotheses)) > len(tree.parents):
                    self._beam = self._beam._replace(paths=Paths(doubled_tree(tree), *map(doubled, columns)))
        self._clock += len(frames.blanks)

    def _tidy_histories(self, grow: bool) -> None:
        self.histories, self._live["history"] = tidied(self.histories, self._live["history"], grow=grow)
