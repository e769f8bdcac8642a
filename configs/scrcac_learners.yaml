extends: scrcac_leakfree
description: The SCRCAC paper's stack with an SVR and an MLP added, and the nine-neuron network
only:
  models: [stack, stack_of_six, svr, mlp, nine_neurons]
  protocols: [random, grouped]
models:
  stack_of_six: {type: stack, base: [xgb_tuned, lgbm_tuned, cat_tuned, extra_trees, svr, mlp]}
  svr: {type: svr, tune: true}
  mlp: {type: mlp, params: {networks: 1}, tune: true}
  nine_neurons: {type: mlp, params: {hidden_layer_sizes: [9], activation: tanh, solver: lbfgs, networks: 1}}
tuning: {method: tpe, trials: 15, folds: 5, nested: false}  # once, as in the paper
comparisons: {reference: stack, diversity: true}
published:
  - {where: Section 5.10, protocol: random, tolerance: 0.03, values: {stack: 0.793, stack_of_six: 0.791}}
  - where: Section 5.10
    protocol: random
    tolerance: 0.03
    values: {svr: 0.59, mlp: 0.49}
    reason: The paper gives no settings for these two. Ours scale the target as well as the inputs.
  - where: Section 5.10
    protocol: random
    table: diversity
    column: mean_correlation
    label: correlation of errors
    tolerance: 0.03
    values: {stack: 0.92, stack_of_six: 0.78}
  - where: Section 5.11
    protocol: random
    quoted: true
    reason: The paper quotes this from Jagadesh et al., and could not reproduce it either.
    values: {nine_neurons: 0.86}
