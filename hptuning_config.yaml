# A study of the options in config.yaml: build/trellis tune --hptuning hptuning_config.yaml
# A parameter is any option that `build/trellis train --help` lists. See docs/tuning.md.
trainingInput:
  hyperparameters:
    goal: MINIMIZE
    hyperparameterMetricTag: training/hptuning/metric   # the model's main validation metric
    maxTrials: 16
    maxParallelTrials: 2
    enableTrialEarlyStopping: true
    params:
      - parameterName: learning_rate
        type: DOUBLE
        minValue: 0.001
        maxValue: 0.05
        scaleType: UNIT_LOG_SCALE
      - parameterName: shared_dropouti
        type: DOUBLE
        minValue: 0
        maxValue: 0.7
      - parameterName: shared_dropout
        type: DISCRETE
        discreteValues: [0, 0.2, 0.4, 0.6]
      - parameterName: lr_schedule
        type: CATEGORICAL
        categoricalValues: [exponential, cosine]
