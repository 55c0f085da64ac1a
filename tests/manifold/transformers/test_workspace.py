import dataclasses

import numpy as np
import pytest
import torch
from scipy import stats

from iclbook.experiments.whole_context import start
from iclbook.manifold import Environment, transformers
from iclbook.manifold.transformers import Recipe, Shape
from iclbook.manifold.transformers.workspace.data import Sampler, stack
from iclbook.manifold.transformers.workspace.model import Attention, sensitivities

SMALL = Environment(
    dims=[1, 3], smoothness=[0.75, 3], masses=[0.3, 0.7], ambient=5, n=200
)
TINY = Shape(width=16, blocks=2, heads=2, tokens=3, hidden=16)

torch.set_num_threads(1)


def trained(recipe, updates, world=SMALL, shape=TINY):
    run = start(
        dataclasses.replace(recipe, shape=shape, strata=None, windows=False), world
    )
    for _ in range(updates):
        run.update()
    return run


def test_the_default_model_has_the_papers_shape_and_count():
    model = transformers.WorkspaceTransformer()
    assert sum(p.numel() for p in model.parameters()) == 286_401
    assert dataclasses.astuple(model.shape)[:5] == (64, 4, 4, 32, 256)


def test_attention_is_pytorchs_own():
    torch.manual_seed(0)
    ours = Attention(16, 4).double()
    theirs = torch.nn.MultiheadAttention(16, 4, bias=False, batch_first=True).double()
    stacked = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.load_state_dict(
        {"in_proj_weight": stacked, "out_proj.weight": ours.output.weight}
    )
    tokens, sources = torch.randn(2, 3, 16).double(), torch.randn(2, 50, 16).double()
    output, weights = theirs(tokens, sources, sources, average_attn_weights=False)
    for few in (False, True):
        torch.testing.assert_close(ours(tokens, sources, few), output)
    torch.testing.assert_close(ours.weights(tokens, sources), weights.transpose(1, 2))


@pytest.mark.slow
def test_training_prompts_have_the_law_of_the_test_prompts():
    def summaries(inputs, responses):
        lengths = (inputs.x - inputs.query[:, None]).norm(dim=-1)
        nearest = inputs.y.gather(1, lengths.argmin(dim=1, keepdim=True))[:, 0]
        return [
            *inputs.query.T,
            inputs.x.mean(dim=(1, 2)),
            lengths.amin(dim=1),
            lengths.amax(dim=1),
            (lengths < 2.3).sum(dim=1),
            inputs.y.std(dim=1),
            responses,
            responses - nearest,
        ]

    prompts = [SMALL.prompt("validation", i) for i in range(2000)]
    responses = torch.tensor([p.response for p in prompts])
    slow = summaries(stack(prompts), responses)
    recipe = Recipe(tasks=2000, batch=2000, strata=None)
    fast = summaries(*Sampler(SMALL, recipe, "cpu").draw(seed=0))
    chances = [
        stats.ks_2samp(a, b, method="asymp")[1] for a, b in zip(slow, fast, strict=True)
    ]
    assert min(chances) > 0.003 / len(chances)


def test_a_pool_of_tasks_repeats_and_another_seed_has_its_own():
    def losses(seed):  # the readout starts at zero, and this rate leaves it there
        recipe = Recipe(tasks=75, passes=2, learning_rate=1e-30, seed=seed)
        return trained(recipe, 6).state()["losses"].tolist()

    assert losses(0)[:3] == losses(0)[3:]
    assert len({*losses(0), *losses(1)}) == 6


def test_the_rate_decays_as_a_cosine_with_the_papers_weight_decay():
    (group,) = trained(Recipe(tasks=150), 5).optimisers[0].param_groups
    assert (group["lr"], group["weight_decay"]) == pytest.approx((3e-4 / 4, 1e-4))


@pytest.mark.slow
def test_a_tiny_model_learns_to_beat_the_average_label():
    world = dataclasses.replace(SMALL, n=64)
    model = trained(Recipe(tasks=12_500, learning_rate=1e-2), 500, world).model
    prompts = [world.prompt("validation", i) for i in range(300)]
    x, y, query, _ = stack(prompts)
    guesses = model(x, y, query).detach().numpy(), y.mean(dim=1).numpy()
    ours, plain = ((g - [p.target for p in prompts]) ** 2 for g in guesses)
    assert np.mean(plain / 2 - ours) > 3 * stats.sem(plain / 2 - ours)
    distances = (x - query[:, None]).norm(dim=-1)
    shares = sensitivities(model, x, y, query, distances)[1].double() ** 2
    radii = (shares * distances).sum(dim=1) / shares.sum(dim=1)
    assert radii.nanmedian() < 1  # a component's radius


def test_sensitivities_are_finite_differences_and_means():
    model = trained(Recipe(tasks=75, learning_rate=1e-2), 3).model.double()
    x, y, query, nudge = (torch.randn(3, *s).double() for s in [(9, 5), (9,), (5,), (9,)])
    found, slopes, means = sensitivities(model, x, y, query, torch.full_like(y, 7))
    change = model(x, y + 1e-6 * nudge, query) - model(x, y - 1e-6 * nudge, query)
    torch.testing.assert_close((slopes * nudge).sum(dim=1), change / 2e-6)
    torch.testing.assert_close(found, model(x, y, query))
    torch.testing.assert_close(means, torch.full((3, 2, 2), 7.0).double())


@pytest.mark.slow
def test_full_size_steps_reach_every_weight():
    recipe = Recipe(tasks=3, batch=1, weight_decay=0)
    before = trained(recipe, 0, Environment(), Shape()).state()
    run = trained(recipe, 3, Environment(), Shape())
    assert run.draw(0)[0].x.shape == (1, 40_000, 64)
    for name, value in run.state().items():
        assert np.isfinite(value).all()
        assert not name.startswith("weights.") or (value != before[name]).any(), name
    assert abs(run.model(*stack([Environment().prompt("validation", 0)]))) < 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Recipe(tasks=1010), "multiple of batch = 25"),
        (lambda: Recipe(tasks=25, learning_rate=0), "learning_rate"),
        (lambda: Shape(heads=5), "multiple of heads"),
        (lambda: Recipe(tasks=25, passes=0), "passes"),
        (lambda: Recipe(tasks=25, strata=None, latent_targets=True), "needs strata"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
