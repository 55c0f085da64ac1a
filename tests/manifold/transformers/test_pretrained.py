import numpy as np
import pytest
import torch

from iclbook import runs
from iclbook.experiments.whole_context import best_model, model_test, paper_models
from iclbook.manifold import Environment
from iclbook.manifold.transformers import WorkspaceTransformer, pretrained

MODELS = {None: best_model()} | {model.recipe.tasks: model for model in paper_models()}


@pytest.fixture(scope="module")
def prompt():
    return Environment().prompt("final", 0)


@pytest.mark.parametrize("tasks", MODELS)
@pytest.mark.slow
def test_a_prompts_own_arrays_in_any_order_give_the_reported_prediction(prompt, tasks):
    order = np.random.default_rng(0).permutation(40_000)
    arrays = prompt.x[order], prompt.y[order], prompt.query
    model = pretrained(tasks)
    answer = model(*(torch.tensor(a[None], dtype=torch.float32) for a in arrays))
    reported = runs.load_or_compute(model_test(MODELS[tasks])).arrays["predictions"]
    assert answer.numpy() == pytest.approx(reported[:1], abs=1e-4)
    assert type(model) is WorkspaceTransformer
    assert sum(p.numel() for p in model.parameters()) == 286_401


def test_loading_leaves_the_callers_random_numbers_alone():
    before = torch.random.get_rng_state()
    pretrained()
    assert torch.equal(torch.random.get_rng_state(), before)


@pytest.mark.parametrize("tasks", [300_000, "best", [100_000], 0])
def test_another_budget_is_refused_with_the_list(tasks):
    with pytest.raises(ValueError, match="tasks must be one of 100_000, 200_000"):
        pretrained(tasks)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": torch.ones(9, 64)}, r"x must have the shape .* pass x\[None\]"),
        ({"x": torch.ones(2, 9, 63)}, r"\(prompts, examples, 64\)"),
        ({"x": torch.ones(2, 0, 64), "y": torch.ones(2, 0)}, "at least one example"),
        ({"y": torch.ones(2, 9, 1)}, r"y must have the shape \(2, 9\)"),
        ({"query": torch.ones(64)}, r"query must have the shape \(2, 64\)"),
        ({"x": np.ones((2, 9, 64))}, "x must be a tensor of torch.float32, got ndarray"),
        ({"counts": torch.ones(2)}, r"counts must have the shape \(2, 9\)"),
        ({"counts": torch.zeros(2, 9)}, "not all 0"),
        ({"counts": torch.ones(2, 9) - 2 * torch.eye(2, 9)}, "finite and ≥ 0"),
        ({"y": torch.ones(2, 9).double()}, "y must be a tensor .* got torch.float64"),
    ],
)
def test_a_wrong_array_is_named(change, message):
    good = {"x": torch.ones(2, 9, 64), "y": torch.ones(2, 9), "query": torch.ones(2, 64)}
    with pytest.raises(ValueError, match=message):
        pretrained()(**good | change)


def test_a_sample_is_judged_by_the_number_of_examples_that_it_stands_for(prompt):
    x, y, query = tensors(prompt).values()
    sample = x[:, :100], y[:, :100], query
    assert pretrained()(*sample, torch.full((1, 100), 400.0)).isfinite()
    with pytest.raises(ValueError, match="this has 200"):
        pretrained()(*sample, torch.full((1, 100), 2.0))


def tensors(prompt):
    arrays = {"x": prompt.x, "y": prompt.y, "query": prompt.query}
    return {
        name: torch.tensor(a[None], dtype=torch.float32) for name, a in arrays.items()
    }


@pytest.mark.slow
def test_every_route_to_a_trained_model_is_right_or_fails(prompt):
    result, expected = runs.load_or_compute(best_model()), pretrained()(**tensors(prompt))
    assert result.model()(**tensors(prompt)) == expected
    copy = WorkspaceTransformer()
    copy.load_state_dict(result.model().state_dict())
    assert copy(**tensors(prompt)).item() == pytest.approx(expected.item(), abs=1e-5)
    bare = {
        name.removeprefix("weights."): torch.tensor(array)
        for name, array in result.arrays.items()
        if name.startswith("weights.")
    }
    with pytest.raises(RuntimeError, match="unit"):
        copy.load_state_dict(bare)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y, q: (x, y + 5, q), "labels stay within"),
        (lambda x, y, q: (x, y * np.nan, q), "labels stay within"),
        (lambda x, y, q: (x / 3, y, q / 3), "off its ellipsoids"),
        (lambda x, y, q: (x, y, q + 0.01), "off its ellipsoids"),
        (lambda x, y, q: (x.flip(-1), y, q.flip(-1)), "off its ellipsoids"),
        (lambda x, y, q: (x[:, :128], y[:, :128], q), "this has 128"),
    ],
)
def test_a_prompt_from_elsewhere_is_refused(prompt, change, message):
    changed = change(*tensors(prompt).values())
    with pytest.raises(ValueError, match=f"{message}.*InContextRegressor"):
        pretrained()(*changed)
    x, y, query = changed
    assert pretrained(check=False)(x[:, :9], y[:, :9], query).shape == (1,)
