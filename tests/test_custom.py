import json

import numpy as np
import pytest
from oracles import Factored, Literal, toy_words

import bornlm
from bornlm import BornlmError

LITERAL = Literal(contexts=1, symbols=3)


@pytest.mark.parametrize("convention", ["paper", "textbook"])
def test_own_operators_in_any_order(convention):
    kraus = LITERAL.kraus if convention == "paper" else LITERAL.kraus.conj().swapaxes(3, 4)
    model = bornlm.from_operators(kraus, ["up", "</s>", "down"], convention, start_state=LITERAL.start)
    assert np.exp(model.logprob(["up down up", "other"])) == pytest.approx(
        [LITERAL.probability([0, 2, 0, 1]), 0], rel=1e-5
    )
    assert model.probability("up .*") == pytest.approx(LITERAL.probability([0]), rel=1e-5)


@pytest.mark.parametrize("convention", ["paper", "textbook"])
def test_operators_come_back(convention):
    literal = Factored()
    operators = bornlm.operators_of(literal.model(), convention)
    wanted = literal.kraus if convention == "paper" else literal.kraus.conj().swapaxes(3, 4)
    np.testing.assert_allclose(operators.kraus, wanted, atol=1e-5)
    again = bornlm.from_operators(*operators)
    assert again.vocabulary == literal.model().vocabulary
    assert np.exp(again.logprob(["abz"])) == pytest.approx([literal.probability([1, 2, 3, 0])], rel=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"convention": "textbook"}, 'they fit convention="paper"'),
        ({"kraus": 2 * LITERAL.kraus}, "off by 3"),
        ({"kraus": LITERAL.kraus[0]}, "must be shaped"),
        ({"symbols": ["a", "b", "c"]}, "</s>"),
        ({"symbols": ["a", "a", "</s>"]}, "different"),
        ({"next_context": [[0, 1, 0]]}, "context that does not exist"),
        ({"start_state": np.eye(3)}, "density matrix"),
    ],
)
def test_own_operators_are_checked(change, message):
    with pytest.raises(BornlmError, match=message):
        bornlm.from_operators(
            **{"kraus": LITERAL.kraus, "symbols": ["</s>", "a", "b"], "convention": "paper", **change}
        )


@pytest.mark.parametrize("size", ["default", "large"])
def test_the_module_trains_with_any_optimiser_and_exports(size):
    torch = pytest.importorskip("torch")
    from bornlm.nn import FreeModel

    words = toy_words(200)
    module = FreeModel(words, unit="char", memory=3, size=size)
    optimiser, before = torch.optim.Adam(module.parameters(), 0.05), module(words).sum().item()
    for _ in range(10):
        optimiser.zero_grad()
        (-module(words).mean()).backward()
        optimiser.step()
    assert module(words).sum().item() > before + 50
    new = ["ppaa", "", "paZa"]
    assert module(new).tolist() == pytest.approx(module.export().logprob(new), rel=1e-4)


def test_the_modules_gradient_matches_finite_differences():
    torch = pytest.importorskip("torch")
    from bornlm.nn import FreeModel

    module = FreeModel(["ab", "abb", "abb"], unit="char", memory=2, rank=1, size="large").double()

    def logprobs(blocks):
        return torch.func.functional_call(module, {"operators.blocks": blocks}, (["abb", "ba"],))

    assert torch.autograd.gradcheck(logprobs, [module.operators.blocks.detach().requires_grad_()], fast_mode=True)


def test_operators_that_may_never_end_are_refused():
    kraus = np.sqrt([np.diag([0.5, 0]), np.diag([0.5, 1])])[None, :, None]
    with pytest.raises(BornlmError, match="never ends"):
        bornlm.from_operators(kraus, ["</s>", "a"], "paper")


def test_an_impossible_file_still_gives_valid_json(command):
    bornlm.from_operators(LITERAL.kraus, ["</s>", "a", "b"], "paper").save("model")
    summary = json.loads(command("eval", "model", "-", "--json", stdin="a z b").out)
    assert summary["perplexity"] is None
    assert summary["perplexity_without_oov"] > 1


def test_a_small_error_is_not_blamed_on_the_convention():
    kraus = np.sqrt([0.5, 0.5005]).reshape(1, 2, 1, 1, 1)
    with pytest.raises(BornlmError, match=r"off by 0.0005\)$"):
        bornlm.from_operators(kraus, ["</s>", "a"], "paper")
