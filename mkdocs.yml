site_name: mammocast
site_dir: build/site
use_directory_urls: false
theme: { name: readthedocs, highlightjs: false }
validation: { anchors: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
