geometry/near_erm:
  check_best_context:
    replace: r * tasks / c
    by: tasks
    hint: slopes
  check_memory_alone:
    replace: 1 - (2 * chance - 1) ** 2
    by: chance * (1 - chance)
    hint: 0 or 1
