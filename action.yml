name: cudabox
description: Build a CUDA project from a cudabox recipe, with no container.

inputs:
  recipe:
    description: The recipe. Its lock must be committed beside it.
    default: recipe.ini
  only:
    description: A glob on the cells to build.
    default: "*"
  command:
    description: run, to build; or plan, only to list the cells.
    default: run
  cache:
    description: The URL or folder of a shared cache. Without one, GitHub's cache holds the cells and objects.
    default: ""
  cache-write:
    description: yes, to fill that shared cache too. Give it only to jobs whose code you trust.
    default: ""

outputs:
  matrix:
    description: The cells, for a job's strategy.matrix.
    value: ${{ steps.plan.outputs.matrix }}

runs:
  using: composite
  steps:
    - id: plan
      shell: bash
      env:
        RECIPE: ${{ inputs.recipe }}
        ONLY: ${{ inputs.only }}
        CACHE: ${{ inputs.cache }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh" plan

    - if: inputs.command == 'run'
      uses: actions/cache@v5
      with:
        # The rest of the store is made from the archives in seconds.
        path: ${{ steps.plan.outputs.archives }}
        key: ${{ steps.plan.outputs.key }}

    - if: inputs.command == 'run' && steps.plan.outputs.cells != ''
      uses: actions/cache@v5
      with:
        path: ${{ steps.plan.outputs.cells }}
        # An earlier commit's has the objects that have not changed.
        key: ${{ steps.plan.outputs.cells-key }}-${{ github.sha }}
        restore-keys: ${{ steps.plan.outputs.cells-key }}-

    - if: inputs.command == 'run'
      shell: bash
      env:
        RECIPE: ${{ inputs.recipe }}
        ONLY: ${{ inputs.only }}
        CACHE: ${{ inputs.cache }}
        CACHE_WRITE: ${{ inputs.cache-write }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh" run
