format: jb-book
root: index
parts:
  - caption: "Part I: double descent as a phase transition"
    numbered: 1
    chapters:
      - file: chapters/landau/introduction
      - file: chapters/landau/formulation
      - file: chapters/landau/annealing
      - file: chapters/landau/quenching
      - file: chapters/landau/landau_theory
      - file: chapters/landau/crossover
      - file: chapters/landau/numerical_tests
      - file: chapters/landau/summary
  - caption: Appendices to Part I
    numbered: 1
    chapters:
      - file: chapters/landau/appendix_a
      - file: chapters/landau/appendix_b
      - file: chapters/landau/appendix_c
      - file: chapters/landau/appendix_d
      - file: chapters/landau/appendix_e
      - file: chapters/landau/appendix_f
  - caption: Reference
    chapters:
      - file: notation
      - file: ledger
      - file: bibliography
  - caption: Manual
    chapters:
      - file: docs/building
      - file: docs/rerunning
      - file: docs/results
      - file: docs/library
      - file: docs/performance
      - file: docs/writing
