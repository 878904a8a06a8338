#include "models/enas/latest.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Its "cell" is what a search last wrote to ENAS_LATEST_CELL; "searches" are oldest first. */
#define ORIGIN_FILE "logs/.best_dag.origin.json"
#define JOB_CELL "/best_dag.json"

enum { ORIGIN_VERSION = 1, MOST_SEARCHES = 1000 };

static bool holds(const char *path, const char *cell_description)
{
    Cell cell;
    bool same = nn_exists(path) && cell_read(path, &cell) &&
                strcmp(cell_text(&cell).text, cell_description) == 0;
    nn_clear_error();
    return same;
}

static cJSON *read_origin(void)
{
    return nn_exists(ORIGIN_FILE) ? nn_read_json(ORIGIN_FILE) : NULL;
}

/* The vocabulary in its order, and the text's length. */
static ShortText data_key(const DataSpec *data)
{
    uint64_t key = nn_mix((uint64_t)data->classes, (uint64_t)data->count[NN_TRAIN_SPLIT]);
    for (int64_t i = 0; i < data->class_names.list.count; i++)
        key = nn_mix_text(key, data->class_names.list.items[i]);
    return nn_short_text("%016lx", (unsigned long)key);
}

static const char *job_of(const cJSON *search)
{
    return nn_json_text(search, "job", "");
}

/* A derive stands for the search whose weights it loaded: a job, or a folder inside one. */
static int64_t steps_behind(const cJSON *searches, const char *loaded)
{
    for (Path path = nn_absolute_path(loaded); strlen(path.text) > 1;
         path = nn_parent_path(path.text))
        for (const cJSON *search = searches->child; search; search = search->next)
            if (nn_same_file(job_of(search), path.text))
                return nn_json_whole(search, "steps");
    return 0;
}

static void add_search(cJSON *searches, const Run *run, bool is_scored)
{
    const Enas *m = nn_model(run);
    const char *job = nn_job_directory(run), *loaded = nn_options(run)->load_path;
    cJSON *search = cJSON_CreateObject();
    cJSON_AddStringToObject(search, "job", nn_short_path(nn_absolute_path(job).text).text);
    cJSON_AddStringToObject(search, "cell", cell_text(&m->saved).text);
    cJSON_AddStringToObject(search, "data", data_key(nn_data_spec(run)).text);
    cJSON_AddNumberToObject(search, "nodes", m->num_blocks);
    cJSON_AddNumberToObject(search, "carry", m->carry);
    cJSON_AddNumberToObject(search, "width", m->shared_hid);
    cJSON_AddNumberToObject(search, "steps",
                            (double)(nn_step(run) + (loaded ? steps_behind(searches, loaded) : 0)));
    cJSON_AddBoolToObject(search, "scored", is_scored);
    cJSON_AddBoolToObject(search, "trial", nn_is_trial(run));
    for (int i = cJSON_GetArraySize(searches) - 1; i >= 0; i--)
        if (nn_same_file(job_of(cJSON_GetArrayItem(searches, i)), job))
            cJSON_DeleteItemFromArray(searches, i);
    if (cJSON_GetArraySize(searches) >= MOST_SEARCHES)
        cJSON_DeleteItemFromArray(searches, 0);
    cJSON_AddItemToArray(searches, search);
}

static void publish(const Run *run, bool is_scored)
{
    const Cell *cell = &((const Enas *)nn_model(run))->saved;
    cJSON *before = read_origin(), *origin = cJSON_CreateObject();
    nn_clear_error();
    const char *last = nn_json_text(before, "cell", "");
    bool exists = nn_exists(ENAS_LATEST_CELL);
    bool is_users =
        exists && !holds(ENAS_LATEST_CELL, last) && !holds(ENAS_LATEST_CELL, cell_text(cell).text);
    bool replaces = !is_users && (is_scored || !exists);
    if (is_users)
        nn_info("Leaving your " ENAS_LATEST_CELL
                " as it is; to retrain the new cell, add --dag_path %s" JOB_CELL,
                nn_job_directory(run));
    const cJSON *earlier = nn_json_get(before, "searches");
    cJSON *searches = cJSON_IsArray(earlier) ? cJSON_Duplicate(earlier, true) : cJSON_CreateArray();
    add_search(searches, run, is_scored);
    cJSON_AddNumberToObject(origin, "format_version", ORIGIN_VERSION);
    cJSON_AddStringToObject(origin, "cell", replaces ? cell_text(cell).text : last);
    cJSON_AddItemToObject(origin, "searches", searches);
    cJSON_Delete(before);
    if (nn_write_json(ORIGIN_FILE, origin) && replaces)
        cell_write(ENAS_LATEST_CELL, cell);
}

void enas_publish_cell(const Run *run, bool is_scored)
{
    if (!nn_ok())
        return;
    Path folder = nn_parent_path(ENAS_LATEST_CELL);
    int lock = nn_make_directories(folder.text) ? open(folder.text, O_RDONLY | O_CLOEXEC) : -1;
    if (lock >= 0) {
        flock(lock, LOCK_EX); /* searches may end together */
        publish(run, is_scored);
        close(lock);
    }
    nn_downgrade_error();
}

static bool fits(const cJSON *search, const Enas *m, const char *data)
{
    return strcmp(nn_json_text(search, "data", ""), data) == 0 &&
           nn_json_whole(search, "nodes") == m->num_blocks &&
           nn_json_whole(search, "carry") == m->carry &&
           cJSON_IsTrue(nn_json_get(search, "scored"));
}

static bool is_greater(const cJSON *search, const cJSON *other)
{
    return nn_json_whole(search, "steps") > nn_json_whole(other, "steps") ||
           nn_json_whole(search, "width") > nn_json_whole(other, "width");
}

static bool choose_search(const cJSON *searches, const Enas *m, const char *data, Cell *cell)
{
    const cJSON *first = cJSON_IsArray(searches) ? searches->child : NULL, *newest = NULL;
    for (const cJSON *search = first; search; search = search->next)
        newest = fits(search, m, data) ? search : newest;
    if (!newest)
        return nn_bad_input("dag_path: no search here is known to have scored a cell of %d nodes "
                            "on this data, with this carry; name a search's cell, or the newest "
                            "one of any kind with --dag_path " ENAS_LATEST_CELL,
                            m->num_blocks);
    if (cJSON_IsTrue(nn_json_get(newest, "trial")))
        return nn_bad_input("dag_path: the newest search, %s, is one trial of a study; name the "
                            "cell.json of the study's export, which is that of its best trial",
                            job_of(newest));
    for (const cJSON *search = first; search != newest; search = search->next)
        if (fits(search, m, data) && is_greater(search, newest) && nn_exists(job_of(search)))
            return nn_bad_input("dag_path: the newest search on this data was shorter or narrower "
                                "than an earlier one; name its %s" JOB_CELL ", or %s" JOB_CELL,
                                job_of(newest), job_of(search));
    nn_info("Taking the cell of %s, the newest search on this data", job_of(newest));
    return cell_from_text(nn_json_text(newest, "cell", ""), cell) || nn_fail_in(ORIGIN_FILE);
}

bool enas_find_cell(const Enas *m, const DataSpec *data, Cell *cell)
{
    if (!nn_exists(ENAS_LATEST_CELL))
        return nn_bad_input("dag_path: there is no cell to retrain; give a cell file, or run a "
                            "search first, which leaves " ENAS_LATEST_CELL);
    cJSON *origin = read_origin();
    if (nn_ok() && holds(ENAS_LATEST_CELL, nn_json_text(origin, "cell", "")))
        choose_search(nn_json_get(origin, "searches"), m, data_key(data).text, cell);
    else if (nn_ok() && cell_read(ENAS_LATEST_CELL, cell))
        nn_info("Taking your cell, from " ENAS_LATEST_CELL);
    cJSON_Delete(origin);
    return nn_ok();
}
