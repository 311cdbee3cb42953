# An example for .github/workflows, with cudabox as a submodule at ./cudabox.
name: build
on: [push, pull_request]
permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.cells.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: recursive
      - id: cells
        uses: ./cudabox
        with:
          command: plan

  build:
    needs: plan
    name: ${{ matrix.cell }}
    runs-on: ubuntu-24.04
    continue-on-error: ${{ matrix.may_fail }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: recursive
      - uses: ./cudabox
        with:
          only: ${{ matrix.cell }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.cell }}
          path: cudabox-out/${{ matrix.cell }}
