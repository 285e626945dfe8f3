site_name: cgl-sweep
strict: true
use_directory_urls: false  # so that the built site opens from the disk
theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another host
plugins: []
hooks: [scripts/site_hooks.py]
markdown_extensions:
  - toc:
      slugify: !!python/name:markdown.extensions.toc.slugify_unicode
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Overview: index.md
  - Getting started:
      - first-sweep.md
      - your-data.md
      - walkthrough.md
      - reading-the-report.md
  - Running sweeps:
      - grids.md
      - plugins.md
      - tables.md
      - predict.md
      - python.md
      - clusters.md
  - Benchmarks and methods:
      - benchmark.md
      - future.md
      - streams.md
      - classes.md
      - links.md
      - strategies.md
      - metrics.md
      - Findings: results/README.md
  - Reference:
      - reference.md
      - input.md
      - stream-input.md
      - report.md
      - results.md
      - speed.md
      - architecture.md
