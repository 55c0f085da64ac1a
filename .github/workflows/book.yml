name: book

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Reuse executed chapters, except in the weekly cold build
        if: github.event_name != 'schedule'
        uses: actions/cache@v4
        with:
          path: _build/cache
          key: chapters-${{ matrix.python }}-${{ github.sha }}
          restore-keys: chapters-${{ matrix.python }}-
      - run: .ci/run
      - name: Add the PDF and the slides to the site
        if: matrix.python == '3.11'
        run: |
          .venv/bin/iclbook build --format pdf --out _build/html
          .venv/bin/iclbook build --format slides --out _build/html/slides
      - if: matrix.python == '3.11'
        uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  publish:
    if: github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
