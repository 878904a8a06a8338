/* Times the trainer's own steps, or generation: one to warm up, then the median of at least three.
 */
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cli/cli.h"
#include "base/core/clock.h"
#include "base/core/thread_pool.h"
#include "base/runtime/predict.h"
#include "base/search/pinned.h"
#include "base/training/distributed.h"

typedef struct {
    double seconds;
    bool list;
} BenchFlags;

static const Option options[] = {
    NN_SECONDS(BenchFlags, seconds, 4, "least time to measure each workload for"),
    NN_BOOL(BenchFlags, list, false, "only print the workloads' names"),
    {0},
};

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* 0 where it cannot be measured. */
static double peak_flops(Device *device)
{
    return device->peak_flops && !nn_process_group()->is_connected ? device->peak_flops(device) : 0;
}

static void add_share_of_peak(cJSON *result, double flops, double peak)
{
    cJSON_AddNumberToObject(result, "gflops", round(flops / 1e8) / 10);
    if (peak <= 0)
        return;
    cJSON_AddNumberToObject(result, "peak_gflops", round(peak / 1e8) / 10);
    cJSON_AddNumberToObject(result, "share_of_peak", round(1e3 * flops / peak) / 1e3);
}

static void generate(const Experiment *e, int words)
{
    Request request = nn_new_request(e, (AnswerOptions){.top = 1, .words = words});
    nn_append(&request.input, &(int32_t){0}, sizeof(int32_t));
    nn_predict(e, &(Request *){&request}, 1);
    nn_free_request(&request);
}

static void run_step(Run *run, const Workload *workload)
{
    if (workload->generates)
        generate(run->experiment, workload->generates);
    else
        nn_run_step(run);
    if (!run->ahead.earlier.optimizer) /* else it has waited for the step before, as in training */
        nn_wait();
}

static void measure(Run *run, const Workload *workload, double seconds)
{
    NN_ARRAY(double) times = {0};
    int64_t earlier_bytes = nn_gradient_bytes();
    /* Before and after, since a peak that was measured in a slow moment would flatter us. */
    double peak = workload->flops > 0 ? peak_flops(run->experiment->device) : 0;
    run->ahead.is_allowed = true;
    const Device *device = run->experiment->device;
    int warm_up = device->mark_step ? 6 : 1; /* steps; a graph is captured only once they repeat */
    for (int i = 0; i < warm_up && nn_ok(); i++)
        run_step(run, workload);
    int64_t graphs = 0; /* launched in the last step */
    for (double total = 0; nn_ok() && (times.count < 3 || total < seconds);) {
        double start = nn_seconds();
        graphs = -device->graph_launches;
        run_step(run, workload);
        graphs += device->graph_launches;
        NN_PUSH(times, nn_seconds() - start);
        total += times.items[times.count - 1];
        nn_transfer(NN_BROADCAST, &total, sizeof total, 0);
    }
    if (nn_conclude_all_steps(run) && times.count && nn_is_master()) {
        qsort(times.items, (size_t)times.count, sizeof *times.items, compare_times);
        double median = (times.items[(times.count - 1) / 2] + times.items[times.count / 2]) / 2;
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        cJSON *result = cJSON_CreateObject();
        cJSON_AddStringToObject(result, "workload", workload->name);
        cJSON_AddNumberToObject(result, "ms_per_step", round(1e6 * median) / 1e3);
        if (workload->flops > 0)
            add_share_of_peak(result, workload->flops / median,
                              fmax(peak, peak_flops(run->experiment->device)));
        cJSON_AddNumberToObject(result, "steps", (double)times.count);
        if (device->mark_step)
            cJSON_AddNumberToObject(result, "graphs_per_step", (double)graphs);
        cJSON_AddNumberToObject(result, "skipped_updates", (double)run->state.skipped_updates);
        cJSON_AddNumberToObject(result, "peak_mb", round((double)usage.ru_maxrss * 1024 / 1e6));
        cJSON_AddNumberToObject(result, "threads", nn_graph()->device->threads);
        if (nn_process_group()->is_connected) {
            cJSON_AddNumberToObject(result, "processes", nn_process_group()->computing);
            cJSON_AddNumberToObject(result, "gradient_bytes_per_step",
                                    round((double)(nn_gradient_bytes() - earlier_bytes) /
                                          (double)(times.count + warm_up)));
        }
        cJSON_AddStringToObject(result, "device", run->experiment->device->description);
        nn_print_json(result);
        fflush(stdout);
    }
    free(times.items);
}

static void run_workload(const Invocation *call, const char *model, const Workload *workload,
                         double seconds, Purpose purpose)
{
    Settings flags = {0};
    nn_add_flag(&flags, "model", model);
    nn_add_flag_text(&flags, workload->flags);
    for (int64_t i = 0; i < call->flags.count; i++)
        nn_copy_setting(&flags, &call->flags.items[i]);
    Workload sized = *workload;
    for (int64_t i = 0; i < call->flags.count; i++) /* another size has another count */
        if (nn_find_choice("threads|device|precision|tf32|verbosity|seed",
                           call->flags.items[i].name) < 0)
            sized.flops = 0;

    Experiment experiment;
    Run run = {0};
    bool is_built = nn_configure(&experiment, call->registry, &flags, purpose) &&
                    nn_open_data(&experiment) && nn_build_model(&experiment);
    if (is_built && workload->generates) {
        if (nn_prepare_predictions(&experiment))
            measure(&(Run){.experiment = &experiment}, &sized, seconds);
    } else if (is_built && nn_setup_run(&run, &experiment, false) &&
               (run.plan.epoch_steps ||
                nn_bad_input("these options train nothing, so there is no step to time")) &&
               (!workload->network || nn_pin_network(experiment.search, workload->network)) &&
               nn_begin_gradient_exchange(&run)) {
        run.state.step = workload->first_step;
        measure(&run, &sized, seconds);
        nn_end_gradient_exchange(&run);
    }
    nn_close_run(&run);
    nn_close_experiment(&experiment);
    nn_free_settings(&flags);
}

/* All of them, if `name` is NULL. */
static void run_named(const Invocation *call, const BenchFlags *flags, const char *name)
{
    Buffer known = {0};
    bool found = false;
    for (const NamedModel *item = call->registry->models; item->name; item++) {
        for (const Workload *workload = item->model->workloads; workload && workload->name;
             workload++) {
            nn_appendf(&known, "%s%s", known.size ? ", " : "", workload->name);
            if (!nn_ok() || (name && !nn_same_name(name, workload->name)))
                continue;
            found = true;
            if (flags->list)
                puts(workload->name);
            else
                run_workload(call, item->name, workload, flags->seconds, NN_FOR_BENCHMARK);
        }
    }
    if (name && !found)
        nn_bad_input("unknown workload \"%s\"; expected one of %s", name, nn_buffer_text(&known));
    nn_buffer_free(&known);
}

/* With a model and no workload, the options are those that `trellis train` would take. */
static void run_all(const Invocation *call, const BenchFlags *flags)
{
    const char *model = nn_setting_text(&call->flags, "model", NULL);
    if (model && !call->words.count && !flags->list)
        run_workload(call, model, &(Workload){model, .flags = ""}, flags->seconds, NN_FOR_TRAINING);
    else
        for (int64_t i = 0; i < NN_MAX(call->words.count, 1); i++)
            run_named(call, flags, call->words.count ? call->words.items[i] : NULL);
}

int nn_bench_command(Invocation *call)
{
    BenchFlags flags = {0};
    Config own;
    if (nn_take_flags(call, &own, options, &flags) && nn_init_process_group(0))
        run_all(call, &flags);
    if (call->wants_help)
        puts("\nOther options are those of `trellis train`, such as --threads or --device.\n"
             "--model NAME without a workload times that model, as `trellis train` would run it.");
    nn_free_config(&own);
    if (nn_ok())
        nn_destroy_process_group();
    return 0;
}
