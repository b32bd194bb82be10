project:
  type: website
  output-dir: _docs
  pre-render: python -c "import shutil; shutil.copytree('../docs', 'docs', dirs_exist_ok=True); shutil.copytree('../figures', 'figures', dirs_exist_ok=True)"

format:
  html:
    theme: cosmo
    toc: true
    html-math-method: mathml

filters: [site_links.lua]

website:
  title: cmm_nb
  search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: The course
        contents: "/0*.ipynb"
      - section: The paper's tables
        contents: paper/*
      - section: Guides
        contents: guides/*
      - section: Manual
        contents: docs/*
      - section: Library
        contents: library/**
      - section: Checks
        contents: checks/*
