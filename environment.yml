# From the root of the checkout: conda env create -f environment.yml
name: halolab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - jupyterlab>=4.2
  - ipywidgets>=8.1
  - numpy>=2
  - scipy
  - matplotlib-base>=3.9
  - nbval
  - pip
  # CuPy and NVRTC come from pip, where they install with or without a GPU and are skipped on a Mac.
  - pip:
      - -e .[gpu,test]
