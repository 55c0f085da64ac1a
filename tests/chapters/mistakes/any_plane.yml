beyond/any_plane:
  check_tilted_task:
    replace: a2 - a1
    by: a2 + a1
    hint: u in terms of s
  check_fold_variance:
    replace: return 1 + epsilon
    by: return epsilon
    hint: mean label is noisy
  check_fold_chance:
    replace: 2 * np.arctan
    by: np.arctan
    hint: two ends
