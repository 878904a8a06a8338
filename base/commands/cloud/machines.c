/* From flags, Cloud ML's trainingInput or Vertex AI's pools to the machines to ask for. */
#include <ctype.h>
#include <string.h>

#include "base/bucket/bucket.h"
#include "base/commands/cloud/cloud.h"
#include "base/commands/tune/fields.h"
#include "base/core/values.h"

#define USUAL_MACHINE "n1-standard-4"
#define USUAL_GPU "NVIDIA_TESLA_T4"
/* The K80 is retired, and the image has no code for the others. */
#define OLD_GPUS "NVIDIA_TESLA_K80/NVIDIA_TESLA_P4/NVIDIA_TESLA_P100/NVIDIA_TESLA_V100"

enum { CUSTOM, BASIC, BASIC_GPU, STANDARD_1, PREMIUM_1, BASIC_TPU };
enum { MOST_USUAL_GPUS = 4, MOST_MACHINES = 10000 };

static const struct {
    const char *name, *machine, *gpu;
    int gpus;
} legacy_machines[] = {
    {"standard", "n1-standard-4", "", 0},
    {"large_model", "n1-highmem-8", "", 0},
    {"complex_model_s", "n1-highcpu-8", "", 0},
    {"complex_model_m", "n1-highcpu-16", "", 0},
    {"complex_model_l", "n1-highcpu-32", "", 0},
    {"standard_gpu", "n1-standard-8", "NVIDIA_TESLA_K80", 1},
    {"complex_model_m_gpu", "n1-standard-16", "NVIDIA_TESLA_K80", 4},
    {"complex_model_l_gpu", "n1-standard-32", "NVIDIA_TESLA_K80", 8},
    {"standard_p100", "n1-standard-8", "NVIDIA_TESLA_P100", 1},
    {"complex_model_m_p100", "n1-standard-16", "NVIDIA_TESLA_P100", 4},
    {"standard_v100", "n1-standard-8", "NVIDIA_TESLA_V100", 1},
    {"large_model_v100", "n1-highmem-8", "NVIDIA_TESLA_V100", 1},
    {"complex_model_m_v100", "n1-standard-16", "NVIDIA_TESLA_V100", 4},
    {"complex_model_l_v100", "n1-standard-32", "NVIDIA_TESLA_V100", 8},
};

static const struct {
    const char *name, *machines[NN_POOL_COUNT];
    int workers, servers;
} tiers[] = {
    [BASIC] = {"BASIC", {"standard"}, 0, 0},
    [BASIC_GPU] = {"BASIC_GPU", {"standard_gpu"}, 0, 0},
    [STANDARD_1] = {"STANDARD_1", {"complex_model_s", "complex_model_s", "standard"}, 4, 3},
    [PREMIUM_1] = {"PREMIUM_1", {"complex_model_m", "complex_model_m", "large_model"}, 19, 11},
};

static const char *const roles[] = {"master", "worker", "ps"};

static void set_machine(MachinePool *pool, const char *name)
{
    snprintf(pool->machine, sizeof pool->machine, "%s", name);
    for (char *c = pool->machine; *c; c++)
        *c = (char)tolower((unsigned char)*c);
}

static void set_gpu(MachinePool *pool, const char *name)
{
    snprintf(pool->gpu, sizeof pool->gpu, "%s", name);
    for (char *c = pool->gpu; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
}

static bool apply_tier(MachinePool *pools, int tier)
{
    if (tier == BASIC_TPU)
        return nn_bad_input("BASIC_TPU: Trellis does not run on TPUs; try BASIC_GPU");
    if (tier == CUSTOM)
        return true;
    int counts[] = {1, tiers[tier].workers, tiers[tier].servers};
    for (int i = 0; i < NN_POOL_COUNT; i++) {
        pools[i] = (MachinePool){.count = counts[i]};
        set_machine(&pools[i], counts[i] ? tiers[tier].machines[i] : "");
    }
    nn_info("Replaced the scale tier %s by its machines", tiers[tier].name);
    return true;
}

static int read_count(YamlNode field, int otherwise)
{
    int64_t count = otherwise;
    if (field.node &&
        (!nn_parse_integer(nn_yaml_text(field), &count) || count < 0 || count > MOST_MACHINES))
        return nn_bad_node(field, "expected a whole number from 0 to %d, got \"%.80s\"",
                           MOST_MACHINES, nn_yaml_text(field));
    return (int)count;
}

/* Absent if the section is. */
static YamlNode member(YamlNode section, const char *name)
{
    YamlNode field = {0};
    if (section.node)
        nn_take_fields(section, (const char *[]){name, NULL}, &field, true);
    return field;
}

static void read_pool(MachinePool *pool, YamlNode machine, YamlNode count, YamlNode gpu,
                      YamlNode gpus)
{
    if (machine.node)
        set_machine(pool, nn_yaml_text(machine));
    if (gpu.node)
        set_gpu(pool, nn_yaml_text(gpu));
    pool->count = read_count(count, pool->count);
    pool->gpus = read_count(gpus, gpu.node != NULL);
}

static void read_legacy(Submission *s, YamlNode input)
{
    enum {
        TIER,
        TYPES,
        COUNTS = TYPES + 3,
        CONFIGS = COUNTS + 3,
        REGION = CONFIGS + 3,
        EVALUATORS,
        FIELDS
    };
    static const char *const names[] = {"scaleTier",
                                        "masterType",
                                        "workerType",
                                        "parameterServerType",
                                        "masterCount",
                                        "workerCount",
                                        "parameterServerCount",
                                        "masterConfig",
                                        "workerConfig",
                                        "parameterServerConfig",
                                        "region",
                                        "evaluatorCount",
                                        NULL};
    YamlNode f[FIELDS];
    if (!nn_take_fields(input, names, f, true))
        return;
    if (!apply_tier(s->pools, nn_choice_field(f[TIER], NN_SCALE_TIERS)))
        nn_fail_in("%s:%d", input.tree->name, f[TIER].line);
    for (int i = 0; i < NN_POOL_COUNT; i++) {
        YamlNode accelerator = member(f[CONFIGS + i], "acceleratorConfig");
        read_pool(&s->pools[i], f[TYPES + i], f[COUNTS + i], member(accelerator, "type"),
                  member(accelerator, "count"));
    }
    if (read_count(f[EVALUATORS], 0))
        nn_info("Left out the evaluators: the job evaluates as it trains");
    if (f[REGION].node && !s->region)
        nn_set_option(&s->flags, "region", nn_yaml_text(f[REGION]));
}

static void read_vertex(Submission *s, YamlNode list)
{
    YamlNodes items = nn_yaml_items(list);
    for (int i = 0; i < NN_MIN(items.count, NN_POOL_COUNT); i++) {
        YamlNode spec = member(items.items[i], "machineSpec");
        s->pools[i].count = spec.node != NULL;
        read_pool(&s->pools[i], member(spec, "machineType"), member(items.items[i], "replicaCount"),
                  member(spec, "acceleratorType"), member(spec, "acceleratorCount"));
    }
    free(items.items);
    nn_info("Took only the machines of %s; the container and its arguments are Trellis's",
            list.tree->name);
}

static bool read_file(Submission *s, const char *path, bool must_have_them)
{
    Buffer text = {0};
    YamlTree tree = {0};
    Path local = nn_fetched(path), shown = nn_public_path(path);
    if (nn_ok() && nn_read_text(local.text, &text) &&
        nn_parse_yaml_tree(&text, shown.text, &tree)) {
        YamlNode root = nn_yaml_root(&tree), trial = member(root, "trialJobSpec");
        YamlNode input = member(root, "trainingInput"),
                 pools = member(trial.node ? trial : root, "workerPoolSpecs");
        if (input.node)
            read_legacy(s, input);
        else if (pools.node)
            read_vertex(s, pools);
        else if (must_have_them)
            nn_bad_node(root, "it has neither trainingInput nor workerPoolSpecs");
    }
    nn_free_yaml_tree(&tree);
    nn_buffer_free(&text);
    return nn_ok();
}

static bool translate_machine(MachinePool *pool, const char *role)
{
    for (int i = 0; i < NN_COUNT(legacy_machines); i++) {
        if (!nn_same_name(legacy_machines[i].name, pool->machine))
            continue;
        nn_info("Replaced the %s's %s by %s", role, pool->machine, legacy_machines[i].machine);
        set_machine(pool, legacy_machines[i].machine);
        if (!pool->gpus) {
            set_gpu(pool, legacy_machines[i].gpu);
            pool->gpus = legacy_machines[i].gpus;
        }
    }
    return !pool->machine[0] || strchr(pool->machine, '-') ||
           nn_bad_input(
               "the %s's machine type \"%s\" is none that Trellis can use; give one such as " USUAL_MACHINE,
               role, pool->machine);
}

static void settle_gpus(MachinePool *pool, const char *role, bool replaces_old)
{
    if (!pool->gpu[0])
        set_gpu(pool, nn_starts_with(pool->machine, "g2-")       ? "NVIDIA_L4"
                      : nn_starts_with(pool->machine, "a2-high") ? "NVIDIA_TESLA_A100"
                                                                 : USUAL_GPU);
    bool is_retired = strcmp(pool->gpu, "NVIDIA_TESLA_K80") == 0;
    if (!pool->gpus || nn_find_choice(OLD_GPUS, pool->gpu) < 0 || (!is_retired && !replaces_old))
        return;
    int gpus = NN_MIN(pool->gpus, MOST_USUAL_GPUS);
    nn_info("Replaced the %s's %d %s by %d " USUAL_GPU ", since %s", role, pool->gpus, pool->gpu,
            gpus, is_retired ? "the K80 is retired" : "the image has no code for so old a card");
    set_gpu(pool, USUAL_GPU);
    pool->gpus = gpus;
}

/* These series come with their GPUs, and must be asked for with them. */
static int built_in_gpus(const char *machine)
{
    long size = strtol(strrchr(machine, '-') + 1, NULL, 10);
    return nn_starts_with(machine, "a2-high")         ? (int)NN_MIN(size, 16)
           : !nn_starts_with(machine, "g2-")          ? 0
           : size > 0 && size <= 96 && size % 24 == 0 ? (int)size / 12
                                                      : 1;
}

static void settle_pool(Submission *s, PoolKind kind)
{
    MachinePool *pool = &s->pools[kind];
    bool computes = kind != NN_SERVER_POOL;
    if (kind == NN_WORKER_POOL && (!pool->machine[0] || s->machine_type)) {
        int count = pool->count;
        *pool = s->pools[NN_MASTER_POOL];
        pool->count = count;
        return;
    }
    if (!pool->machine[0] || (computes && s->machine_type))
        set_machine(pool, computes && s->machine_type ? s->machine_type : USUAL_MACHINE);
    if (!translate_machine(pool, roles[kind]))
        return;
    if (computes && !pool->gpus)
        pool->gpus = built_in_gpus(pool->machine);
    if (computes && s->gpu_type)
        set_gpu(pool, s->gpu_type);
    if (!computes && pool->gpus)
        nn_info("Left out the GPUs of the parameter servers, which work on the CPU");
    pool->gpus = !computes           ? 0
                 : s->gpu_count >= 0 ? s->gpu_count
                                     : NN_MAX(pool->gpus, s->gpu_type != NULL);
    settle_gpus(pool, roles[kind], !s->image);
}

bool nn_choose_machines(Submission *s)
{
    MachinePool *pools = s->pools;
    const char *file = s->machines ? s->machines : s->hptuning;
    if ((file && !read_file(s, file, s->machines)) || !apply_tier(pools, s->scale_tier))
        return false;
    pools[NN_MASTER_POOL].count = 1;
    pools[NN_WORKER_POOL].count = s->workers >= 0 ? s->workers : pools[NN_WORKER_POOL].count;
    pools[NN_SERVER_POOL].count = s->ps >= 0 ? s->ps : pools[NN_SERVER_POOL].count;
    for (int kind = 0; nn_ok() && kind < NN_POOL_COUNT; kind++)
        if (pools[kind].count)
            settle_pool(s, (PoolKind)kind);
    if (pools[NN_SERVER_POOL].count && !pools[NN_WORKER_POOL].count)
        return nn_bad_input("ps: gcloud takes parameter servers only with at least one worker");
    if (pools[NN_WORKER_POOL].count && !pools[NN_WORKER_POOL].gpus != !pools[NN_MASTER_POOL].gpus)
        return nn_bad_input(
            "the master and the workers all compute, so all or none must have GPUs; --gpu-count sets both");
    return nn_ok();
}

Path nn_machines_text(const Submission *s)
{
    Path text = {"Vertex AI"};
    for (int i = 0; i < NN_POOL_COUNT && s->pools[i].count; i++) {
        const MachinePool *pool = &s->pools[i];
        text = nn_path("%s%s %d %s on %s", text.text, i ? "," : ":", pool->count, roles[i],
                       pool->machine);
        if (pool->gpus)
            text = nn_path("%s with %d %s", text.text, pool->gpus, pool->gpu);
    }
    return text;
}
