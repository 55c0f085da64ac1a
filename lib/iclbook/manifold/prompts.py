"""Prompts: a new task, n noisy examples of it, and a query."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.manifold.estimators.window import squared_lengths
from iclbook.manifold.mixture import Mixture
from iclbook.manifold.tasks import OCTAVES, WAVES_PER_OCTAVE, Task
from iclbook.validation import Array, Sizes

__all__ = ["gigabytes"]

MAX_GIGABYTES = 4.0
MAX_SIZE = 10**18  # numpy counts in 64 bits


@dataclass(frozen=True, eq=False)
class Prompt:
    """What `sample_prompt` returns. A learner sees only `x`, `y` and `query`.

    Attributes
    ----------
    x, y, query
        The examples' inputs, one a row; their labels; and the input to predict at.
    target, response
        The task's value at the query, without and with label noise.
    component, components
        The query's component, and each example's.
    latent_query, latent, clean
        `query`, `x` and `y` without their noise.
    tangent_basis
        Orthonormal columns that span the tangent space at the latent query.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> mixture = manifold.Mixture.random(dims=1, smoothness=1.5, ambient=3)
    >>> prompt = manifold.sample_prompt(np.random.default_rng(0), mixture, 50)
    >>> prompt.x.shape, prompt.tangent_basis.shape
    ((50, 3), (3, 1))
    """

    x: Array
    y: Array
    query: Array
    target: float
    response: float
    component: int
    latent_query: Array
    tangent_basis: Array
    latent: Array
    clean: Array
    components: Sizes

    @property
    def projector(self) -> Array:
        return self.tangent_basis @ self.tangent_basis.T


def sample_prompt(
    rng: np.random.Generator,
    mixture: Mixture,
    n: int,
    *,
    sigma: float = 0.1,
    radius: ArrayLike = math.inf,
    component: int | None = None,
    octaves: int = OCTAVES,
) -> Prompt:
    """Draw a new task, n noisy examples of it, and a query.

    With a `radius`, only the examples within it of the query are drawn, yet their law is
    exact: a multinomial count says how many of the n land on a cap that covers the
    window. A prompt that would take over 4 GB is refused.

    Parameters
    ----------
    rng
        A numpy Generator.
    mixture
        Where the inputs lie.
    n
        The number of examples in the whole prompt.
    sigma
        The standard deviation of the labels' noise.
    radius
        One number, or one for each component, of which the query's applies.
    component
        The query's, by default a random one.
    octaves
        The range of the task's frequencies. With 1 it is infinitely smooth.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> mixture = manifold.Mixture.random(dims=1, smoothness=1.5, ambient=3)
    >>> rng = np.random.default_rng(0)
    >>> prompt = manifold.sample_prompt(rng, mixture, 10**9, radius=1e-6)
    >>> 100 < len(prompt.x) < 1000
    True
    """
    if (n := validation.whole("n", n, minimum=1)) > MAX_SIZE:
        raise ValueError(f"n must be at most {MAX_SIZE:g}, got {n:.3g}")
    sigma = validation.non_negative_number("sigma", sigma)
    radii, _ = validation.broadcast(
        radius=validation.positive("radius", radius, or_inf=True), masses=mixture.masses
    )
    shares = mixture.masses / mixture.masses.sum()
    if component is None:
        own = int(rng.choice(len(shares), p=shares))
    elif (own := validation.whole("component", component, minimum=0)) >= len(shares):
        raise ValueError(f"component must be below {len(shares)}, got {own}")
    home = mixture.components[own]

    # The query and its task come first, so that a seed gives the same ones at every n.
    own_task = Task.draw(rng, home.dim, home.smoothness, octaves)
    (point,) = home.whole().sample(rng, 1, home.tilt)
    latent_query, target = home.embed(point), float(own_task(point))
    response = target + sigma * rng.standard_normal()
    (query,) = home.observe(rng, latent_query[None])

    others = [k for k in mixture.near(query, radii[own]) if k != own]
    caps = {
        k: mixture.components[k].covering_cap(query, radii[own]) for k in [own, *others]
    }
    caps = {k: cap for k, cap in caps.items() if cap.depth or k == own}
    chances = [
        shares[k] * cap.probability(mixture.components[k].tilt) for k, cap in caps.items()
    ]
    examples = n * sum(chances)
    if (needed := gigabytes(examples, mixture.ambient, octaves)) > MAX_GIGABYTES:
        raise ValueError(
            f"this prompt would hold {examples:.3g} examples, or {needed:.3g} GB, and the "
            f"limit is {MAX_GIGABYTES:g} GB: ask for a smaller n or radius"
        )
    # The query's component goes first and has a stream of its own, so that its examples are
    # the same for every radius that covers it. The last count takes what no cap does.
    counting, *streams = rng.spawn(1 + len(caps))
    counts = counting.multinomial(n, [*np.clip(chances, 0, 1), 0])[:-1]

    parts = []
    for (k, cap), count, stream in zip(caps.items(), counts, streams, strict=True):
        piece, task = mixture.components[k], own_task
        if k != own:
            task = Task.draw(stream, piece.dim, piece.smoothness, octaves)
        u = cap.sample(stream, count, piece.tilt)
        latent = piece.embed(u)
        x = piece.observe(stream, latent)
        seen = np.flatnonzero(squared_lengths(x - query) <= radii[own] ** 2)
        clean = task(u[seen])
        y = clean + sigma * stream.standard_normal(len(seen))
        parts.append((x[seen], y, latent[seen], clean, np.full(len(seen), k)))
    order = rng.permutation(sum(len(part[0]) for part in parts))
    x, y, latent, clean, labels = (
        np.concatenate(c)[order] for c in zip(*parts, strict=True)
    )
    return Prompt(
        x=x,
        y=y,
        query=query,
        target=target,
        response=response,
        component=own,
        latent_query=latent_query,
        tangent_basis=home.tangent_basis(point),
        latent=latent,
        clean=clean,
        components=labels,
    )


def gigabytes(examples: float, ambient: int, octaves: int = OCTAVES) -> float:
    """Roughly the memory that it takes to draw a prompt.

    Parameters
    ----------
    examples, ambient
        The number of examples that are drawn, and of their coordinates.
    octaves
        As in `sample_prompt`.

    Examples
    --------
    >>> from iclbook.manifold.prompts import gigabytes
    >>> round(gigabytes(40_000, 64), 2)
    0.15
    """
    return 8e-9 * examples * (6 * ambient + 2 * WAVES_PER_OCTAVE * octaves)
