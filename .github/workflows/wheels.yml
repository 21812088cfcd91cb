# Linted, but never run. A wheel is uploaded only if the tests in pyproject.toml's cibuildwheel table pass on it.
# A tag's files are published only if a real model has then called a tool from each wheel.
name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheel:
    name: ${{ matrix.python }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # --checkout overrides the submodule's `update = none`.
      - name: Check out llama.cpp
        run: git -c core.longpaths=true submodule update --init --checkout --depth 1 vendor/llama.cpp

      # conda-forge's glslc runs on the manylinux image's old glibc.
      - name: Install the Vulkan SDK
        id: vulkan
        if: runner.os != 'macOS'
        uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: vulkan
          create-args: libvulkan-headers libvulkan-loader shaderc spirv-headers
          init-shell: none

      # cibuildwheel's container sees the runner's files under /host.
      - name: Name the Vulkan SDK
        if: runner.os != 'macOS'
        env:
          SDK: ${{ format(runner.os == 'Linux' && '/host{0}' || '{0}\Library', steps.vulkan.outputs.environment-path) }}
        run: echo "VULKAN_SDK=$SDK" >> "$GITHUB_ENV"

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Build, repair and test
        env:
          VERSION: ${{ matrix.python }}
        run: |
          python -m pip install "cibuildwheel==4.4.*"
          CIBW_BUILD="cp${VERSION/./}-*" python -m cibuildwheel --output-dir wheelhouse

      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}-${{ matrix.python }}
          path: wheelhouse/*.whl
          if-no-files-found: error

  # A machine of its own has none of the build's libraries or SDKs, as a user's has not.
  tool-call:
    name: A tool call with ${{ matrix.python }} on ${{ matrix.os }}
    needs: wheel
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}

      - uses: actions/download-artifact@v4
        with:
          name: wheel-${{ matrix.os }}-${{ matrix.python }}
          path: wheelhouse

      - name: Install the wheel, download Granite and have it call a function
        run: |
          python -m pip install wheelhouse/*.whl pooch pytest pytest-timeout
          local-inference pull granite-4.0-350m
          python -m pytest -s tests/packaging/test_tool_call.py

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    name: Attach the files to a draft release
    if: github.ref_type == 'tag'
    needs: [tool-call, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
