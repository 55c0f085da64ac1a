"""Training on a weighted sample of the context."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from iclbook.experiments.whole_context import start
from iclbook.manifold import SIZE, Environment
from iclbook.manifold.transformers import Recipe, Shape, Strata, WorkspaceTransformer
from iclbook.manifold.transformers.muon import Muon
from iclbook.manifold.transformers.workspace.data import Sampler

SMALL = Environment(
    dims=[1, 3, 2], smoothness=[0.75, 3, 1.5], masses=[0.2, 0.5, 0.3], ambient=5, n=200
)
FEW = Strata(neighbours=4, shells=6, others=3)

torch.set_num_threads(1)


def sampled(world, prompts, latent=False):
    recipe = Recipe(tasks=prompts, batch=prompts, strata=FEW, latent_targets=latent)
    return Sampler(world, recipe, "cpu").draw(seed=0)


def random_model(shape=None):
    torch.manual_seed(0)
    model = WorkspaceTransformer(5, shape).double()
    torch.nn.init.normal_(model.readout.weight, std=0.1)
    return model


@given(st.integers(1, 200), st.integers(1, 200), st.integers(0, 10**6))
def test_the_strata_cover_every_rank_once_and_waste_none(neighbours, shells, examples):
    edges = Strata(neighbours=neighbours, shells=shells).edges(examples)
    sizes = np.diff(edges)
    assert (edges[0], edges[-1]) == (0, examples) and sizes.min() >= 0
    assert np.count_nonzero(sizes) == min(examples, neighbours + shells)
    assert sizes[:neighbours].max() <= 1


def test_every_example_is_counted_once_on_average():
    rng = np.random.default_rng(0)
    order, at_home = rng.permutation(60), rng.random(60) < 0.7
    totals = np.array(
        [np.bincount(*FEW.choose(rng, order, at_home), 60) for _ in range(3000)]
    )
    assert totals.sum(axis=1) == pytest.approx(60)
    assert np.all(np.abs(totals.mean(axis=0) - 1) <= 4 * stats.sem(totals))
    assert np.all(totals[:, order[at_home[order]][:4]] == 1)


def test_a_count_is_the_same_as_repeating_an_example():
    model, counts = random_model(), torch.tensor([1, 0, 5, 2, 40])
    x, y, query = (torch.randn(2, *shape).double() for shape in [(5, 5), (5,), (5,)])
    counted = model(x, y, query, counts.double().expand(2, 5))
    repeated = model(
        x.repeat_interleave(counts, 1), y.repeat_interleave(counts, 1), query
    )
    torch.testing.assert_close(counted, repeated)
    assert not torch.allclose(counted, model(x, y, query))


@pytest.mark.slow
def test_training_samples_have_the_law_of_samples_from_real_prompts():
    def summaries(x, y, query, counts, noisy, latent):
        lengths = np.linalg.norm(x - query[:, None], axis=-1)
        places = [0, 3, 6, 9, 12]  # kept, in shells, and on another component
        return [
            *query.T,
            *lengths[:, places].T,
            *counts[:, [6, 9, 12]].T.round(3),
            *(y[:, places] - latent[:, None]).T,
            *x[:, 12].T,
            y[:, 11] * y[:, 12],
            noisy - latent,
        ]

    def real(number):
        p = SMALL.prompt("validation", number)
        order = np.argsort(np.linalg.norm(p.x - p.query, axis=1))
        rows, counts = FEW.choose(rng, order, p.components == p.component)
        return p.x[rows] / SIZE, p.y[rows], p.query / SIZE, counts, p.response, p.target

    rng = np.random.default_rng(0)
    slow = summaries(*map(np.array, zip(*map(real, range(2000)), strict=True)))
    (sample, noisy), (_, latent) = (sampled(SMALL, 2000, k) for k in (False, True))
    fast = summaries(*(part.double().numpy() for part in (*sample, noisy, latent)))
    chances = [
        stats.ks_2samp(a, b, method="asymp")[1] for a, b in zip(slow, fast, strict=True)
    ]
    assert min(chances) > 0.003 / len(chances)


@pytest.mark.parametrize(
    "world",
    [
        Environment(dims=[2], smoothness=[1], masses=[1], ambient=5, n=30),
        Environment(dims=[1, 2], smoothness=[1, 1], masses=[0.5, 0.5], ambient=5, n=2),
    ],
    ids=["one component", "a component with no example"],
)
def test_a_sample_stands_for_the_whole_of_an_odd_context(world):
    sample, _ = sampled(world, 50)
    assert sample.counts.sum(dim=1).tolist() == pytest.approx([world.n] * 50)
    assert random_model().float()(*sample).isfinite().all()


def test_muon_is_pytorchs_own_but_for_its_precision():
    torch.manual_seed(0)
    shapes = [(8, 24), (24, 8), (8, 24)]
    ours, theirs = ([torch.ones(shape) for shape in shapes] for _ in range(2))
    optimisers = [
        Muon(ours, weight_decay=0.1),
        torch.optim.Muon(theirs, 0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    optimisers[0].param_groups[0]["lr"] = 0.1
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn(one.shape)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for one, other in zip(ours, theirs, strict=True):
        # bfloat16 rounds by 2⁻⁸, in each of the fifteen products of a step.
        assert (one - other).norm() < 15 * 2**-8 * (other - 0.99**3).norm()


@pytest.mark.parametrize(
    "choices",
    [
        {"strata": None, "windows": False, "passes": 2},
        {"strata": FEW, "muon": True, "latent_targets": True, "warm_up": 3},
    ],
)
def test_a_resumed_training_ends_with_the_same_bits(choices):
    def advanced(run, updates):
        for _ in range(updates):
            run.update()
        return run.state()

    recipe = Recipe(tasks=10, batch=2, **choices)
    begun, resumed, straight = (start(recipe, SMALL) for _ in range(3))
    resumed.restore(advanced(begun, 3))
    np.testing.assert_equal(advanced(resumed, 2), advanced(straight, 5))


@pytest.mark.parametrize(("strata", "halved"), [(None, True), (FEW, False)])
def test_a_gpu_trains_on_a_sample_and_in_bfloat16_on_a_context(
    monkeypatch, strata, halved
):
    """The processor stands in for the GPU, so this tests the types and not CUDA."""

    def gradient():
        run = start(Recipe(tasks=25, strata=strata), SMALL)
        run.model.readout.weight.data.fill_(0.05)  # at 0 it would stop the gradient
        run.update()
        return torch.cat([weight.grad.flatten() for weight in run.model.parameters()])

    exact = gradient()
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    error = float((gradient() - exact).norm() / exact.norm())
    # bfloat16 rounds by 2⁻⁸, in the two layers of the embedding and in four blocks.
    assert 0 < error < 6 * 2**-8 if halved else error == 0


def test_latent_targets_take_the_noise_out_of_the_loss():
    def first_loss(latent):  # the model starts by predicting zero
        world = Environment(
            dims=[1], smoothness=[1], masses=[1], ambient=5, n=20, sigma=9
        )
        recipe = Recipe(tasks=25, strata=FEW, latent_targets=latent)
        run = start(recipe, world)
        run.update()
        return run.losses[0]

    assert first_loss(True) < 1 < first_loss(False)


def test_without_the_displacement_the_examples_do_not_see_the_query():
    x, y, *queries = (torch.randn(1, *s).double() for s in [(9, 5), (9,), (5,), (5,)])
    for displacement in (False, True):
        model = random_model(Shape(distance_feature=False, displacement=displacement))
        one, other = (model._embed(x, y, query, False) for query in queries)
        assert torch.equal(one, other) != displacement
