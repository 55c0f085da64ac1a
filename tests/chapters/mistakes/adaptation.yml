beyond/adaptation:
  check_merge_twins:
    replace: np.bincount(which, y) / np.bincount(which)
    by: np.bincount(which, y)
    hint: sums
  check_window_radius:
    replace: count - 1
    by: count
    hint: too many
  check_misses:
    replace: " / (1 - np.diag(smoother))"
    by: ""
    hint: plain residuals
