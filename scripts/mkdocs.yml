# mkdocs build --strict -f scripts/mkdocs.yml
site_name: AgentX
docs_dir: ../docs
site_dir: ../site
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
markdown_extensions: [pymdownx.superfences, { toc: { permalink: true, toc_depth: 3 } }]
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            docstring_style: null
            filters: ["!^_"]
            merge_init_into_class: true
