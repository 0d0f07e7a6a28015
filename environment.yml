# From the root of a clone: conda env create -f environment.yml && conda activate u2gnn-lab
name: u2gnn-lab
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  # torch and DGL come through pip, because conda-forge's DGL would hold torch back at 2.3.
  - pip:
      - -c constraints.txt
      - -e .[dev]
