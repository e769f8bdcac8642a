extends: fly_ash
description: The fly ash paper's sweep over 10 to 200 members, from one fit of the largest
protocols:
  random: {repeats: 2}
  grouped: {repeats: 2}
only:
  models: [tree_bagging, tree_adaboost, mlp_bagging, mlp_adaboost, random_forest, gradient_boosting]
  protocols: [random, grouped]
models:
  tree_bagging: &sweep
    sizes: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 140, 150, 160, 170, 180, 190, 200]
  tree_adaboost: *sweep
  mlp_bagging: *sweep
  mlp_adaboost: *sweep
  random_forest: *sweep
  gradient_boosting: *sweep
comparisons: {error_bands: []}
