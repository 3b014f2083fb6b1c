site_name: fantom
use_directory_urls: false # so that site/index.html can be opened as a file
theme: {name: readthedocs, highlightjs: false}
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation: {anchors: warn, unrecognized_links: warn, absolute_links: warn, omitted_files: warn}
nav:
  - Start: [index.md, install.md, tutorial.md]
  - Use: [data.md, runs.md, answers.md, report.md, sweeps.md, suites.md, tables.md, hardware.md, extending.md]
  - Methods: [fantom.md, posterior.md, paper.md, methods.md, cim.md, metrics.md, benchmarks.md]
  - Reference: [api.md, settings.md, changelog.md, architecture.md]
