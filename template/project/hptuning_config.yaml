# A study of the options in config.yaml: build/trellis tune --hptuning hptuning_config.yaml
# A parameter is any option that `build/trellis train --help` lists. See docs/tuning.md.
trainingInput:
  hyperparameters:
    hyperparameterMetricTag: training/hptuning/metric   # the model's main validation metric
    maxTrials: 12
    maxParallelTrials: 2
    enableTrialEarlyStopping: true
    params:
      - parameterName: learning_rate
        type: DOUBLE
        minValue: 0.0001
        maxValue: 0.1
        scaleType: UNIT_LOG_SCALE
      - parameterName: weight_decay
        type: DISCRETE
        discreteValues: [0, 0.00001, 0.0001, 0.001]
