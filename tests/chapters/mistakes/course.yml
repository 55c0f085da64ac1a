course/ridge_primer:
  check_directions_used:
    replace: " / len(X)"
    by: ""
    hint: mean over the n examples
  check_stopped:
    replace: " / len(X)"
    by: ""
    hint: n times too long
  check_effective_ridge:
    replace: b = 1 - 1 / tau - penalty
    by: penalty /= tau; b = 1 - 1 / tau - penalty
    hint: not λ alone
course/landau_primer:
  check_spontaneous:
    replace: old, new = new, np.tanh(new / T)
    by: old = new = np.tanh(new / T)
    hint: after one step
  check_moment_ratio:
    replace: values, P = distribution(N, T, 0)
    by: values = np.linspace(-1, 1, N + 1); P = softmax(N * values**2 / (2 * T))
    hint: How many configurations
course/local_polynomial_primer:
  check_edge_variance:
    replace: |-
      g = np.linalg.inv(1 / (k + 1) - 1 / (k + 3))[0]
          return g @ (1 / (k + 1) - 2 / (k + 3) + 1 / (k + 5)) @ g
    by: |-
      both_sides = 1 + (-1) ** k
          g = np.linalg.inv(both_sides * (1 / (k + 1) - 1 / (k + 3)))[0]
          return g @ (both_sides * (1 / (k + 1) - 2 / (k + 3) + 1 / (k + 5))) @ g
    hint: away from the edge
  check_left_out:
    replace: " / (1 - np.diag(W))"
    by: ""
    hint: training error
