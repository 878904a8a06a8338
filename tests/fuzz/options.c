/* Files of options. */
#include "base/cloud/cloud.h"
#include "base/formats/yaml.h"
#include "base/tune/tuning_file.h"
#include "tests/fuzz/harness.h"

static bool feed_config(const uint8_t *bytes, size_t size)
{
    put("sample.yaml", bytes, size);
    RunOptions options = {0};
    Config config = {0};
    Settings settings = {0};
    if (nn_bind_component(&config, "", &nn_run_component, &options) &&
        nn_read_yaml_settings("sample.yaml", &settings))
        nn_apply_settings(&config, &settings);
    nn_free_settings(&settings);
    nn_free_config(&config);
    return conclude("sample");
}

static bool seed_config(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "---\nseed: 1_000 # c\nmax_time: \"2h\"\ntrain_files:\n - a\n - b\ntf32: yes\nepsilon: 1e-3\n",
            NULL});
}

static bool feed_tuning(const uint8_t *bytes, size_t size)
{
    put("sample.yaml", bytes, size);
    Tuning tuning;
    double point[NN_MOST_PARAMETERS], read_back;
    if (nn_read_tuning("sample.yaml", &tuning) && nn_check_algorithm(&tuning)) {
        require(nn_suggest(&(Search){&tuning.space, tuning.algorithm, .seed = size}, point),
                "there is a point to try");
        for (int64_t i = 0; i < tuning.space.count; i++) {
            const Parameter *p = &tuning.space.items[i];
            char *text = nn_value_text(p, point[i]);
            require(nn_find_value(p, text, &read_back) && isfinite(nn_position_of(p, read_back)),
                    "its values are in range");
            free(text);
        }
    }
    nn_free_tuning(&tuning);
    return conclude("sample");
}

static bool seed_tuning(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "trainingInput:\n scaleTier: BASIC\n hyperparameters:\n  goal: MINIMIZE\n  maxTrials: 4\n  params:\n"
            "  - &a {parameterName: a, type: DOUBLE, minValue: 1e-3, maxValue: 2, scaleType: UNIT_REVERSE_SCALE}\n"
            "  - {<<: *a, parameterName: b, type: INTEGER, minValue: 1}\n"
            "  - parameterName: c\n    type: DISCRETE\n    discreteValues: [3, .5]\n",
            "{\"maxTrialCount\":2,\"studySpec\":{\"metrics\":[{\"metricId\":\"m\"}],\"algorithm\":\"GRID_SEARCH\",\"parameters\":["
            "{\"parameterId\":\"a\",\"categoricalValueSpec\":{\"values\":[\"x\",\"y\"]}},"
            "{\"parameterId\":\"b\",\"integerValueSpec\":{\"minValue\":\"-1\",\"maxValue\":9}}]}}",
            NULL});
}

static bool feed_machines(const uint8_t *bytes, size_t size)
{
    put("sample.yaml", bytes, size);
    Submission s = {
        .machines = "sample.yaml", .region = "set", .gpu_count = -1, .workers = -1, .ps = -1};
    if (nn_choose_machines(&s))
        for (const MachinePool *pool = s.pools; pool < s.pools + NN_POOL_COUNT; pool++)
            require(!pool->count ||
                        (strchr(pool->machine.text, '-') &&
                         (!pool->gpus || strcmp(pool->gpu.text, "NVIDIA_TESLA_K80") != 0)),
                    "each machine is one of today's");
    return conclude("");
}

static bool seed_machines(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "trainingInput:\n scaleTier: CUSTOM\n masterType: standard_gpu\n workerType: n1-highmem-8\n workerCount: 2\n"
            " workerConfig: {acceleratorConfig: {type: NVIDIA_TESLA_P4, count: 8}}\n parameterServerCount: 1\n",
            "{\"workerPoolSpecs\":[{\"machineSpec\":{\"machineType\":\"g2-standard-4\",\"acceleratorCount\":1},"
            "\"replicaCount\":\"1\"},{}]}",
            NULL});
}

const Target option_targets[] = {TARGET(config), TARGET(tuning), TARGET(machines), {0}};
