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
  - Tutorials:
      - first-sweep.md
      - your-data.md
      - grids.md
      - walkthrough.md
      - reading-the-report.md
  - How-to guides:
      - input.md
      - tables.md
      - plugins.md
      - pair-model.md
      - predict.md
      - results.md
      - python.md
      - clusters.md
  - Reference:
      - reference.md
      - reference/commands.md
      - reference/layouts.md
      - reference/files.md
      - reference/api.md
  - Explanation:
      - benchmark.md
      - future.md
      - streams.md
      - classes.md
      - graphs.md
      - links.md
      - dyglib.md
      - strategies.md
      - search.md
      - metrics.md
      - engines.md
      - Findings: results/README.md
      - speed.md
      - comparison.md
      - architecture.md
