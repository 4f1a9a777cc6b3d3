# All that the build needs, without root:
#
#   conda env create -f environment.yml && conda activate stagescope && pip install .
name: stagescope
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - pkg-config
  - python>=3.10
  - pip
  - numpy>=1.24
  - cli11>=2.1
  - fmt>=9
  - libboost-headers
  - libhwy>=1.0.3
  - nlohmann_json>=3.11
  - tomlplusplus>=3.3
  - tsl_robin_map
  - xxhash>=0.8.1
  - zlib
  - zstd
  # The rest is optional. A Fortran module suits only the compiler that made it, so leave this one
  # out if your programs use the cluster's.
  - fortran-compiler
  - cpp-httplib
  - nodejs
  - hdf5
  - libnetcdf
  - libdeflate
  - gdb
