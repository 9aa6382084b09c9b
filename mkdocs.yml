site_name: focuskit
theme: readthedocs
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
            filters: ["!^_"]
            docstring_options: {warnings: false}  # most arguments are explained by their names and types
nav:
  - Tutorial: index.md
  - How to:
      - Wrap your own model: how-to/wrap-your-model.md
      - Work with scans: how-to/scans.md
      - Train a model: how-to/training.md
      - Read and share reports: how-to/reports.md
      - Add a modality: how-to/add-a-modality.md
  - Concepts: reference/concepts.md
  - Reference:
      - Commands: reference/cli.md
      - Models: reference/models.md
      - Methods: reference/methods.md
      - Data sets: reference/datasets.md
      - Stored formats: reference/formats.md
  - Results:
      - The default model: results/default-model.md
      - The paper's tables: results/reproduction.md
      - Outliers: results/outliers.md
      - Images, text and audio: results/modalities.md
      - Attacks: results/attacks.md
      - Defenses: results/defenses.md
      - Speed: results/speed.md
