site_name: imbauto
site_description: AutoML for imbalanced tabular classification.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Types are in the signatures, and a parameter whose name says it all has no text.
            docstring_options: {warnings: false}
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

hooks:
  - docs/reference/generate.py

exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

# With --strict, a page that is not in `nav` or a link to a missing heading fails the build.
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - quick-start.md
  - Fit a model:
      - data.md
      - columns.md
      - text.md
      - checks.md
      - fitting.md
      - events.md
      - decisions.md
      - report.md
      - saving.md
      - start-up.md
      - mlflow.md
      - limits.md
  - Deploy a model:
      - model-types.md
      - deploying.md
      - review-queue.md
      - monitoring.md
  - Start another tool:
      - warm-starts.md
      - recommender.md
      - knowledge-base.md
  - Study and extend:
      - measures.md
      - meta-features.md
      - rate-curve.md
      - techniques.md
      - moea.md
      - comparing.md
      - plugins.md
      - writing-measures.md
  - Tutorials:
      - tutorials/fraud.md
      - tutorials/clinic.md
      - tutorials/screening.md
      - tutorials/plugin.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - reference/plugins.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/automl.md
      - benchmarks/model-types.md
      - benchmarks/estimates.md
      - benchmarks/events.md
      - benchmarks/monitoring.md
      - benchmarks/speed.md
      - benchmarks/text.md
      - benchmarks/recommender.md
      - benchmarks/warm-starts.md
      - benchmarks/measures.md
      - benchmarks/techniques.md
      - benchmarks/moea.md
      - benchmarks/tracking.md
  - Project:
      - architecture.md
      - development.md
