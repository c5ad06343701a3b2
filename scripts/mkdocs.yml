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
nav:
  - Start: [index.md, install.md, quickstart-zh.md, migrating.md]
  - Agents: [agents.md, tools.md, sessions.md, durability.md, stores.md, permissions.md, hooks.md, subagents.md, sources.md, testing.md]
  - Models: [providers.md, local-model.md, provider-testing.md]
  - Toolsets: [files-and-shell.md, web.md, mcp.md, memory.md, browser.md, documents.md, toolset-checks.md]
  - Long work: [workflows.md, objectives.md, scheduler.md, http.md, core.md]
  - Scenes: [scenes.md, docparse.md, browserops.md, research.md]
  - Terminal: [cli.md, cli-settings.md]
  - Project: [architecture.md, performance.md, limits.md, security.md, versions.md, contributing.md]
  - Reference:
      - reference/core.md
      - reference/components.md
      - reference/runtime.md
      - reference/providers.md
      - reference/tools.md
      - reference/browser.md
      - reference/document.md
      - reference/scenes.md
      - reference/cli.md
