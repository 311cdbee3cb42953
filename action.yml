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
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh" plan

    - if: inputs.command == 'run'
      uses: actions/cache@v5
      with:
        # The rest of the store is made from the archives in seconds.
        path: ${{ steps.plan.outputs.archives }}
        key: ${{ steps.plan.outputs.key }}

    - if: inputs.command == 'run'
      shell: bash
      env:
        RECIPE: ${{ inputs.recipe }}
        ONLY: ${{ inputs.only }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh" run
