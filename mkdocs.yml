site_name: focuskit
theme: readthedocs
extra_css: [style.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            filters: ["!^_", "^__call__$"]
            docstring_options: {warnings: false}  # most arguments are explained by their names and types
nav:
  - Tutorial: index.md
  - How to:
      - Wrap your own model: how-to/wrap-your-model.md
      - A gallery of models: how-to/gallery.md
      - From raw scans to flagged results: how-to/scans.md
      - Clean a point cloud: how-to/clean.md
      - Images, text and audio: how-to/images-text-audio.md
      - Train a model: how-to/training.md
      - Attack a model: how-to/attacks.md
      - Compare your own defense: how-to/compare-your-defense.md
      - Serve and export a model: how-to/production.md
      - Read and share reports: how-to/reports.md
      - Add a modality: how-to/add-a-modality.md
  - Reference:
      - Concepts: reference/concepts.md
      - Detectors and the monitor: reference/detectors.md
      - Commands: reference/cli.md
      - Scans and predictions: reference/scans.md
      - Point-cloud files: reference/files.md
      - Data sets: reference/datasets.md
      - Models: reference/models.md
      - Methods: reference/methods.md
      - Attacks: reference/attacks.md
      - Defenses: reference/defenses.md
      - What an output may replace: reference/outputs.md
      - Stored formats: reference/formats.md
      - "API: running a model": reference/api/core.md
      - "API: the commands": reference/api/commands.md
      - "API: interfaces": reference/api/interfaces.md
      - "API: results": reference/api/results.md
  - Results:
      - The default model: results/default-model.md
      - Other people's models: results/gallery.md
      - Detectors: results/detectors.md
      - Real scans: results/real-scans.md
      - Outliers: results/outliers.md
      - The paper's tables: results/reproduction.md
      - Attacks: results/attacks.md
      - Defenses: results/defenses.md
      - Speed: results/speed.md
      - What has not been run: results/not-run.md
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
