name: Bundles

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Qt's system libraries, which go into the bundle
        if: runner.os == 'Linux'
        run: ./run viewer --help
      - run: python -m pip install --require-hashes --no-deps -r requirements/bundle.lock
      - run: python -m pip install --no-deps .
      - if: runner.os == 'Windows'
        run: choco install nsis --no-progress
      - run: python packaging/build.py
      - name: Start the bundle away from the checkout
        run: |
          mv dist/ctxtray "$RUNNER_TEMP/bundle"
          cp -R tests/data "$RUNNER_TEMP/home"
          export DSH_HOME="$RUNNER_TEMP/home" CTXTRAY_HOME="$RUNNER_TEMP/own"
          cd "$RUNNER_TEMP"
          bundle/ctxtray sessions
          bundle/ctxtray search importer
          bundle/ctxtray connect
          bundle/ctxtray doctor
      - if: runner.os == 'Linux'
        run: python -m pip wheel --no-deps --wheel-dir dist .
      - uses: actions/upload-artifact@v4
        with:
          name: ctxtray-${{ runner.os }}
          path: |
            dist/*.tar.gz
            dist/*.zip
            dist/*-setup.exe
            dist/*.whl
