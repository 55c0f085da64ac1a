title: iclbook
author: the iclbook project
copyright: "2026"
only_build_toc_files: true
# only_build_toc_files alone would still walk .venv.
exclude_patterns: [_build, ".*", "**/.*", lib, tests]
bibtex_bibfiles: [references.bib]

execute:
  # `iclbook build` fills the cache, in parallel, before Sphinx starts.
  execute_notebooks: cache
  timeout: -1

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

html:
  home_page_in_navbar: true

launch_buttons:
  binderhub_url: ""
  colab_url: ""

sphinx:
  extra_extensions: [sphinx_exercise, iclbook.book.sphinx]
  config:
    nb_execution_raise_on_error: true
    nb_output_stderr: error
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    # Equations carry the paper's numbers, not the chapter's.
    math_numfig: false
    nitpicky: true
    bibtex_default_style: plain
    mathjax3_config:
      tex:
        macros:
          Tr: \operatorname{Tr}
      options:
        # Its accessibility items fetch scripts from the network.
        enableMenu: false
