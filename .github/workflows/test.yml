name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHON: python
      BIN: ${{ matrix.os == 'windows-latest' && '.venv/Scripts' || '.venv/bin' }}
    steps:
      - name: Keep files' line endings, since some are checked by their hashes
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install make
        if: runner.os == 'Windows'
        run: choco install make --yes --no-progress

      - run: make demo
      - name: Check the scores against plain PyTorch's
        run: '"$BIN/mammocast" doctor'

      # CI is emptied below, so that the tests which need ../shared are skipped. That data is not ours to publish.
      - name: Run all checks and tests
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq dcmtk dicom3tools orthanc orthanc-dicomweb
          CI='' CHROMIUM=google-chrome make test
      - name: Run the tests that need no Ray, browser or Linux program
        if: runner.os != 'Linux'
        run: |
          "$BIN/python" -m pip install --quiet --editable ".[serve]" hypothesis pandas pytest xlsxwriter
          CI='' "$BIN/pytest" tests/test_files.py tests/{cohort,detection,exams,models,nn,risk,tables}
