# The key under a chapter's title, chosen by `letters:` in its front matter.
linear: >
  $\alpha$ context length, $\kappa$ task diversity, $\tau$ training data, $\gamma$ blur of a short
  context, $n$ training contexts.
manifold: >
  $\alpha$ smoothness, $d$ dimension of a manifold, $h$ bandwidth, $n$ examples in one prompt,
  $\Gamma$ pretraining tasks.
