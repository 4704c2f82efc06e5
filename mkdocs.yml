# The manual as a site. `zensical build --strict` writes it to site/, and fails on a broken link.
site_name: basisfit
site_description: Fit curves and find laws in measurements, with constants and intervals that you can publish.
# Each page is a file of its own, so the site can be opened from a folder with no server.
use_directory_urls: false

theme:
  font: false # The default fonts would be loaded from another site.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Gallery: gallery.md
  - Guides:
      - Getting started:
          - guides/workbench.md
          - guides/python.md
          - guides/reading.md
      - Fitting a curve:
          - guides/formulas.md
          - guides/laws.md
          - guides/noise.md
          - guides/derived.md
          - guides/curves.md
          - guides/results.md
          - guides/outliers.md
      - Choosing a model:
          - guides/choosing.md
          - guides/constraints.md
          - guides/running.md
      - Using a model:
          - guides/predicting.md
          - guides/calibration.md
          - guides/drift.md
      - Designed experiments:
          - guides/planning-tutorial.md
          - guides/planning.md
          - guides/screening.md
          - guides/optimum.md
          - guides/next-runs.md
          - guides/sensitivity.md
      - Sharing the result:
          - guides/figures.md
          - guides/report.md
          - guides/publishing.md
          - guides/export.md
  - Methods:
      - methods/index.md
      - methods/formulas.md
      - methods/noise.md
      - methods/statistics.md
      - methods/laws.md
      - methods/outliers.md
      - methods/curves.md
      - methods/models.md
      - methods/protocol.md
      - methods/intervals.md
      - methods/outside.md
      - methods/small-studies.md
      - methods/screening.md
      - methods/planning.md
      - methods/using.md
      - methods/experiments.md
      - methods/kernels.md
      - methods/literature.md
  - Benchmarks: benchmarks.md
  - Reference:
      - reference/commands.md
      - reference/json.md
      - reference/python.md
      - reference/model-file.md
  - Contributing:
      - contributing/index.md
      - contributing/architecture.md
      - contributing/extending.md
      - contributing/adding-a-method.md
