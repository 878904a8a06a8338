/* The options that every run has. options.c describes each. */
#pragma once

#include "base/core/log.h"
#include "base/core/option.h"
#include "base/device/device.h"
#include "base/optim/settings.h"

typedef enum { NN_DEVICE_CPU, NN_DEVICE_CUDA } DeviceKind;
typedef enum { NN_EXPORT_BEST, NN_EXPORT_LAST } ExportChoice;
typedef enum { NN_MONITOR_AUTO, NN_MONITOR_MIN, NN_MONITOR_MAX } MonitorMode;

enum { NN_MOST_STALENESS = 63 };

typedef struct {
    const char *model, *dataset, *data_dir, *dataloader, *encoding;
    TextList train_files, eval_files, test_files;
    double validation_split;
    int64_t split_seed;
    int num_folds, fold;
    TextList pixel_range;
    int random_crop, cutout, data_threads;
    bool random_flip, exact_scaling;
    double image_cache, max_bad_images;
    int64_t max_images;
    double category_dropout;
    const char *job_dir, *export_path, *load_path, *init_from, *reinit;
    ExportChoice export_weights;
    bool export_onnx;

    const char *monitor, *positive_class;
    MonitorMode monitor_mode;
    int num_epochs, patience, max_skipped_updates;
    int64_t max_steps;
    double max_time;
    int train_batch_size, eval_batch_size, sequence_length, accumulate_steps;

    OptimizerKind optimizer;
    double learning_rate, lr_decay, lr_min;
    ScheduleKind lr_schedule;
    int lr_decay_after, lr_decay_every, warmup_steps;
    float momentum, beta1, beta2, epsilon, weight_decay, grad_clip;
    bool nesterov;

    const char *freeze, *learning_rate_scale, *lora_targets;
    int lora_rank;
    double lora_alpha;

    int log_step, save_epoch, max_save_num;
    int64_t save_steps;
    double save_time;
    bool tensorboard;
    LogLevel verbosity;

    int64_t seed;
    int threads, max_staleness;
    DeviceKind device;
    Precision precision;
    bool tf32;

    double average_decay;
    int average_after;
    bool accept_changed_code;
} RunOptions;

extern const Component nn_run_component;

/* For fnmatch. These change how a run is carried out, or where its data is, but not its result. */
#define NN_SETTING_OPTIONS                                                                                                   \
    "dataset|data_dir|*_files|encoding|device|threads|data_threads|tf32|verbosity|log_step|tensorboard|save_*|max_save_num|" \
    "image_cache|max_images|max_bad_images"
#define NN_INCIDENTAL_OPTIONS                                                                      \
    "@(job_dir|export_path|load_path|accept_changed_code|" NN_SETTING_OPTIONS ")"

/* With the default worked out. */
double nn_lora_alpha(const RunOptions *options);
/* The optimiser that the options describe. */
OptimizerSettings nn_optimizer_from(const RunOptions *options);
