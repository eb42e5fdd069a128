site_name: zoo
site_description: Train a time-series model in seconds and export one file that is the whole forecaster.
strict: true
theme:
  name: readthedocs
  highlightjs: false  # which would be fetched from another host
  navigation_depth: 3
extra_css: [site.css]
hooks: [scripts/site_hooks.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: index.md
  - Forecast:
      - training.md
      - data.md
      - covariates.md
      - models.md
      - pretrained.md
      - evaluation.md
      - migrating.md
  - Plan:
      - planning.md
  - Deploy:
      - export.md
      - serving.md
      - mlflow.md
      - scaling.md
  - Keep fresh:
      - updating.md
  - Detect:
      - anomalies.md
      - classification.md
  - Extend:
      - plugin-tutorial.md
      - plugins.md
      - architecture.md
      - CONTRIBUTING.md
  - Look up:
      - reference.md
      - benchmarks.md
      - experiments.md
      - CHANGELOG.md
