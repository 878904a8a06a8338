/* Exports: numbered folders with the weights and all else that rebuilding the model takes.
 *
 *   model.safetensors   the weights, with their probe; see probe.h
 *   model.onnx          the forward pass with them, if it can be traced; see onnx.h
 *   config.pbtxt        how Triton is to serve that; see triton.h
 *   manifest.json       format version, loader, shapes, preprocessing, and hashes of what the run
 *                       was given and of each file here
 *   config.yaml         the options
 *   classes.json        the vocabulary or labels, if any
 *   tokenizer.json      a copy of the tokenizer, if there is one
 *   adapter_*           the adapters for PEFT, which the weights have merged already; see peft.h
 *
 * and whatever the model's `save` slot adds. A job's checkpoints/ folder holds the same
 * description beside its checkpoints, so a run can be loaded before it has exported. */
#pragma once

#include "base/engine/versions.h"

/* Writes everything but the weights. */
bool nn_write_description(const Experiment *experiment, const char *directory);
/* Writes one export straight into `directory`. */
bool nn_write_export(const Experiment *experiment, const char *directory);
/* Writes the next version under `root`, whole or not at all, unless the newest is the same. */
bool nn_export(const Experiment *experiment, const char *root, Path *written);
