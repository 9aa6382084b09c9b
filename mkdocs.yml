site_name: focuskit
theme: readthedocs
nav:
  - Tutorial: index.md
  - How to:
      - Wrap your own model: wrap-your-model.md
      - Work with scans: scans.md
      - Train a model: training.md
      - Read and share reports: reports.md
      - Add a modality: add-a-modality.md
  - Concepts: concepts.md
  - Reference:
      - Commands: cli.md
      - Models: models.md
      - Methods: methods.md
      - Data sets: datasets.md
      - Stored formats: formats.md
  - Results:
      - The default model: results.md
      - The paper's tables: reproduction.md
      - Outliers: outliers.md
      - Images, text and audio: modalities.md
      - Attacks: attacks.md
      - Defenses: defenses.md
      - Speed: speed.md
