"""The decoder's inputs, its results, streams and batches."""

import json
import pickle
import tracemalloc
from importlib.util import find_spec

import numpy as np
import pytest
from ctc_oracles import LETTERS, WORDS, model_of, random_emissions, spoken

from bornlm import BornlmError, BornlmWarning
from bornlm.inference.beam_histories import new_histories
from bornlm.speech import Decoder, Word, read_tokens
from bornlm.speech.decoding import ctc_beam, searcher

MODELS = {"words": model_of(WORDS), "characters": model_of(" ab", "char")}
MODEL = MODELS["words"]
EMISSIONS = random_emissions(40, 4, sharpness=3)


def test_words_have_times_and_confidences():
    emissions = spoken(LETTERS, "__aab_||_b_", 0.99)
    emissions[3], emissions[4] = np.log([0.003, 0.001, 0.995, 0.001]), np.log([0.1, 0.05, 0.05, 0.8])
    result = Decoder(MODEL, LETTERS, weight=0.2, bonus=0.5, frame_seconds=0.1).decode(emissions)
    confidences = pytest.approx((0.995 * 0.8) ** 0.5), pytest.approx(0.99)
    assert result.words == (Word("ab", 0.2, 0.5, confidences[0]), Word("b", 0.9, 1.0, confidences[1]))
    assert result.logprob == pytest.approx(MODEL.logprob(["ab b"])[0], abs=1e-4)
    assert result.score == pytest.approx(result.acoustic + 0.2 * result.logprob + 2 * 0.5)


@pytest.mark.parametrize(
    ("tokens", "columns", "options"),
    [
        (["<pad>", "|", "A", "B"], [0, 1, 2, 3], {}),
        ({"b": 0, " ": 2, "a": 1, "[PAD]": 3}, [3, 2, 1, 0], {}),
        (["<space>", "a", "b"], [1, 2, 3, 0], {}),
        ([" ", "a", "b"], [0, 1, 2, 3], {"blank": "first"}),
        (["-", "|", "A", "B"], [0, 1, 2, 3], {}),
        (["▁", "a", "b", "_"], [1, 2, 3, 0], {}),
        (["", "_", "a", "b", "<s>", "</s>"], [0, 1, 2, 3], {}),
        (["a", "*", "/", "b"], [2, 0, 1, 3], {"blank": "*", "separator": "/"}),
        (["a", "*", "|", "b"], [2, 0, 1, 3], {"blank": 1}),
    ],
)
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_any_usual_list_of_tokens_gives_the_same_result(model, tokens, columns, options):
    expected = Decoder(model, LETTERS).decode(EMISSIONS)
    found = Decoder(model, tokens, **options).decode(EMISSIONS[:, columns])
    assert (found.text, found.score) == (expected.text, pytest.approx(expected.score, abs=1e-3))


def test_markers_count_as_the_blank_and_text_is_in_the_case_of_the_model():
    halves = np.log(0.5) + EMISSIONS[:, :1]
    found = Decoder(model_of([word.upper() for word in WORDS]), ["<s>", "<unk>", *LETTERS[1:]]).decode(
        np.hstack([halves, halves, EMISSIONS[:, 1:]])
    )
    assert found.text == Decoder(MODEL, LETTERS).decode(EMISSIONS).text.upper()


def test_any_form_of_emissions_gives_the_same_text():
    decoder, emissions = Decoder(MODEL, LETTERS), spoken(LETTERS, "_ab|_b_a_b|a_a", 0.9999)
    forms = [emissions + np.arange(14)[:, None] * 50, np.exp(emissions), emissions.astype(np.float16), emissions[None]]
    forms += [np.asfortranarray(emissions), emissions.tolist(), np.where(emissions > -1, 0, -np.inf)]
    if find_spec("torch"):
        import torch

        forms += [torch.tensor(emissions, requires_grad=True), torch.tensor(emissions).bfloat16()]
    assert {decoder.decode(form).text for form in forms} == {decoder.greedy(emissions)} == {"ab bab aa"}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize(
    "hints", [{}, {"hotwords": ["abba", "a b"]}, {"pattern": ".* b"}], ids=["plain", "hot", "rule"]
)
def test_a_stream_gives_the_offline_result_however_little_room_it_has(model, hints, monkeypatch):
    emissions, random = random_emissions(600, 4, 1, sharpness=4), np.random.default_rng(0)
    expected = Decoder(model, LETTERS, beam=12).decode(emissions, **hints)
    monkeypatch.setattr(ctc_beam, "PATH_NODES", 2)
    monkeypatch.setattr(ctc_beam, "SPARE_CANDIDATES", 0)
    monkeypatch.setattr(searcher, "new_histories", lambda terms: new_histories(terms, 2, 1))
    stream = Decoder(model, LETTERS, beam=12).stream(**hints)
    for chunk in np.split(emissions, np.sort(random.integers(600, size=60))):
        stream.feed(chunk)
        if random.random() < 0.3:
            assert stream.text.split()[: len(stream.settled)] == [word.text for word in stream.settled]
            assert tuple(stream.settled) == expected.words[: len(stream.settled)]
    assert len(stream.settled) > len(expected.words) / 2 or "pattern" in hints
    assert stream.finish() == expected
    with pytest.raises(BornlmError, match="finished"):
        stream.feed(emissions)


def test_a_long_stream_keeps_only_its_words():
    stream, chunk = Decoder(MODELS["characters"], LETTERS, beam=20).stream(), random_emissions(2000, 4, sharpness=4)
    stream.feed(chunk)
    tracemalloc.start()
    for _ in range(15):
        stream.feed(chunk)
    words, used = len(stream.settled), tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 300 * words


def test_batches_and_pickled_decoders_give_each_result():
    decoder = Decoder(MODEL, iter(LETTERS), lexicon=iter(WORDS[:4]), beam=7).with_weights(0.3, 2)
    padded, lengths = np.stack([random_emissions(20, 4, seed) for seed in range(5)]), [20, 0, 7, 13, 20]
    expected = [decoder.decode(array[:length], hotwords=["bb"]) for array, length in zip(padded, lengths, strict=True)]
    copy = pickle.loads(pickle.dumps(decoder))
    assert copy.decode_batch(padded, np.array(lengths), hotwords=iter(["bb"])) == expected
    assert decoder.decode_batch([]) == []
    padded[3, 2, 1] = np.nan
    with pytest.raises(BornlmError, match="utterance 3: frame 2 of the emissions holds NaN"):
        decoder.decode_batch(padded)


@pytest.mark.parametrize(
    ("model", "tokens", "options", "emissions", "message"),
    [
        (MODEL, LETTERS, {}, EMISSIONS.T, "40 columns, and `tokens` has 4"),
        (MODEL, LETTERS, {}, EMISSIONS[:, :3], "3 columns"),
        (MODEL, LETTERS, {}, random_emissions(3, 5), "5 columns"),
        (MODEL, LETTERS, {}, EMISSIONS[0], r"shape \(4,\)"),
        (MODEL, LETTERS, {}, EMISSIONS.argmax(1), "as floats, not int64"),
        (MODEL, LETTERS, {}, "emissions.npy", "not str"),
        (MODEL, LETTERS, {}, np.full((2, 4), np.inf), "frame 0 .* infinity"),
        (MODEL, LETTERS, {}, np.full((2, 4), -np.inf), "only -inf"),
        (MODEL, LETTERS[1:], {}, spoken(LETTERS, "___a" * 20), 'first column looks like the blank.*`blank="first"`'),
        (MODEL, [*LETTERS[1:], "<pad>"], {}, spoken(LETTERS, "___a" * 20), "in the order of the columns"),
        (MODEL, ["*", "|", "a", "b"], {}, EMISSIONS, "name it with `blank`"),
        (MODEL, ["<pad>", "|", "д", "ж"], {}, None, "cannot spell the model's symbols"),
        (MODELS["characters"], ["<pad>", "|", "д", "ж"], {}, None, "cannot spell the model's symbols"),
        (model_of(["▁ab", "▁b", "ba"]), ["<pad>", "▁a", "bb"], {}, None, "word pieces are not those"),
        (MODEL, {"<pad>": 0, "a": 2}, {}, None, "no token has the index 1"),
        (MODEL, ["<pad>", 1], {}, None, "each of `tokens` must be a str"),
        (MODEL, set(LETTERS), {}, None, "in the order"),
        (MODEL, LETTERS, {"separator": "/"}, None, "not one of the tokens"),
        (MODEL, LETTERS, {"blank": 4}, None, "`blank` must be"),
        (MODEL, LETTERS, {"weight": float("nan")}, None, "`weight` must be a finite"),
        (MODEL, LETTERS, {"weight": -1}, None, "`weight` must be from 0"),
        (MODEL, LETTERS, {"beam": 0}, None, "`beam` must be"),
        (MODEL, LETTERS, {"lexicon": []}, None, "holds no words"),
        (MODEL, LETTERS, {"lexicon": ["xyz"]}, None, "cannot spell most"),
        (MODEL, LETTERS, {"lexicon": ["ab AE B"]}, None, "one word a line"),
        (MODELS["characters"], ["<pad>", "a", "b"], {"lexicon": ["ab"]}, None, "needs a word model, or tokens"),
        (3, LETTERS, {}, None, "`model` must be"),
    ],
)
def test_a_mismatch_is_refused(model, tokens, options, emissions, message):
    with pytest.raises(BornlmError, match=message):
        Decoder(model, tokens, **options).decode(emissions)


def test_the_padding_of_transformers_is_silence():
    decoder, padded = Decoder(MODEL, LETTERS), np.vstack([EMISSIONS, np.full((30, 4), -100.0)])
    assert decoder.decode(padded).text == decoder.decode(EMISSIONS).text


def test_words_that_cannot_be_spelled_are_named():
    with pytest.warns(BornlmWarning, match='cannot spell "a1" of `lexicon`'):
        decoder = Decoder(MODEL, LETTERS, lexicon=["a", "a1", "b"])
    with pytest.warns(BornlmWarning, match='cannot spell "r2" and 1 more of `hotwords`'):
        decoder.decode(EMISSIONS, hotwords=["R2", "ab", "c"])
    with pytest.raises(BornlmError, match="list of words or phrases, not one str"):
        decoder.decode(EMISSIONS, hotwords="ab")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tokens.txt", "<pad>\n \na\n1\n"),
        ("tokens.txt", "\ufeff<pad>\r\n \r\n a\r\n1 \r\n\r\n"),
        ("tokens.txt", "<pad>\n \na\n   \n1\n"),
        ("tokens.txt", "<pad> 0\n  1\n1 3\n\na\t2\n"),
        ("spm.vocab", "<pad>\t0\n \t-1.5\na\t-2.25\n1\t-3e-1\n"),
        ("vocab.json", json.dumps({"a": 2, "<pad>": 0, "1": 3, " ": 1}, indent=2)),
        ("vocab.json", json.dumps({"eng": {"<pad>": 0, " ": 1, "a": 2, "1": 3}})),
        ("labels.json", json.dumps(["<pad>", " ", "a", "1"])),
    ],
)
def test_files_of_tokens(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_tokens(tmp_path / name) == ["<pad>", " ", "a", "1"]


def test_a_vocabulary_has_its_language_and_its_added_tokens(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"eng": {"a": 0}, "fra": {"é": 0}}))
    (tmp_path / "added_tokens.json").write_text(json.dumps({"<s>": 1}))
    assert read_tokens(tmp_path / "vocab.json", "fra") == ["é", "<s>"]
    with pytest.raises(BornlmError, match="give one as `language`"):
        read_tokens(tmp_path / "vocab.json")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tokens.txt", "\n\n", "holds no tokens"),
        ("tokens.txt", "<pad> | a b\n", "line 1: expected one token"),
        ("tokens.txt", "a 0\nb 1\nc\n", "line 3: expected a token and a number"),
        ("tokens.txt", "a 0\nb 0\n", "both have the index 0"),
        ("vocab.json", '{"a": 0,\n"b"', "line 2: this is not JSON"),
        ("vocab.json", '{"a": "0"}', "not a whole number"),
        ("vocab.json", "3", "each token's index"),
    ],
)
def test_bad_files_of_tokens(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(BornlmError, match=message):
        read_tokens(tmp_path / name)
