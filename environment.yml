# The open-source route: `conda env create -f environment.yml`, in the checkout.
name: spirkit
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - pyopencl
  - pocl-cpu=7.1
  - clang=19  # PoCL 7.1 fails every launch beside a newer clang.
  - llvm-spirv-19
  - spirv-tools
  - pip:
      - -e .[llvm,notebook,dev]
