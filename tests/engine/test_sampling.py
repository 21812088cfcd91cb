"""The tokens that sampling draws, against the same filters in NumPy."""

import numpy as np
import pytest

from local_inference import Grammar, Sampling


def allowed(logits, temperature, top_k, top_p):
    """The probability of each token."""
    order = np.argsort(-logits)[: top_k or None]
    weights = np.exp((logits[order] - logits.max()) / temperature, dtype=np.float64)
    kept = np.searchsorted(np.cumsum(weights) / weights.sum(), top_p) + 1
    chances = np.zeros(len(logits))
    chances[order[:kept]] = weights[:kept] / weights[:kept].sum()
    return chances


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(0.3, 0, 0.6), (1.0, 0, 0.12), (2.0, 0, 0.0), (1.0, 7, 1.0), (0.7, 20, 0.5)]
)
def test_draws_follow_the_filtered_probabilities(engine, temperature, top_k, top_p):
    chances = allowed(engine.logits("go"), temperature, top_k, top_p)
    draws = [
        engine.generate("go", max_tokens=1, sampling=Sampling(temperature, top_k, top_p, seed=seed)).result().tokens[0]
        for seed in range(600)
    ]
    shares = np.bincount(draws, minlength=len(chances)) / len(draws)
    assert set(np.flatnonzero(shares)) <= set(np.flatnonzero(chances))
    assert set(np.flatnonzero(chances > 0.015)) <= set(draws)
    assert np.abs(shares - chances).max() < 0.06


def test_log_probabilities_are_the_models_own_after_refusals_and_biases(engine):
    """The sampler reads the context's row in place, so it must make its changes in a copy."""
    logits = engine.logits("go").astype(np.float64)
    expected = logits - np.log(np.exp(logits).sum())
    likeliest = np.argsort(-logits)[:20].tolist()
    for sampling in (Sampling(), Sampling(logit_bias={likeliest[0]: -5})):
        options = {"grammar": Grammar.lark("start: /[0-3]/"), "sampling": sampling, "logprobs": 20}
        (first,) = engine.generate("go", max_tokens=1, **options).result().logprobs
        assert first.token != likeliest[0]
        assert [rival.token for rival in first.top] == likeliest
        assert [rival.logprob for rival in first.top] == pytest.approx(expected[likeliest], abs=0.05)


def test_the_likeliest_token_is_found_at_every_place_in_a_row(engine):
    for token in range(len(engine.logits("go"))):
        for sampling in ({}, {"temperature": 1, "top_k": 3}, {"temperature": 1, "top_p": 0.5}):
            biased = Sampling(logit_bias={token: 100}, seed=0, **sampling)
            assert engine.generate("go", max_tokens=1, sampling=biased).result().tokens == (token,)
