#include "models/enas/latest.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Says which search wrote the latest cell, and what it wrote. */
#define ORIGIN_FILE "logs/.best_dag.origin.json"

static bool holds(const char *path, const char *cell_description)
{
    Cell cell;
    bool same = nn_exists(path) && cell_read(path, &cell) &&
                strcmp(cell_text(&cell).text, cell_description) == 0;
    nn_clear_error();
    return same;
}

/* NULL unless the latest cell is still as a search left it. */
static cJSON *read_origin(void)
{
    cJSON *origin = nn_exists(ORIGIN_FILE) ? nn_read_json(ORIGIN_FILE) : NULL;
    if (holds(ENAS_LATEST_CELL, nn_json_text(origin, "cell", "")))
        return origin;
    cJSON_Delete(origin);
    return NULL;
}

static void replace_latest(const Cell *cell, const char *source)
{
    cJSON *origin = read_origin();
    bool is_users =
        !origin && nn_exists(ENAS_LATEST_CELL) && !holds(ENAS_LATEST_CELL, cell_text(cell).text);
    cJSON_Delete(origin);
    if (is_users) {
        nn_info("Leaving your " ENAS_LATEST_CELL
                " as it is; to retrain the new cell, add --dag_path %s",
                source);
        return;
    }
    origin = cJSON_CreateObject();
    cJSON_AddStringToObject(origin, "source", nn_absolute_path(source).text);
    cJSON_AddStringToObject(origin, "cell", cell_text(cell).text);
    if (nn_write_json(ORIGIN_FILE, origin))
        cell_write(ENAS_LATEST_CELL, cell);
}

void enas_publish_cell(const Cell *cell, const char *source)
{
    if (!nn_ok())
        return;
    Path folder = nn_parent_path(ENAS_LATEST_CELL);
    int lock = nn_make_directories(folder.text) ? open(folder.text, O_RDONLY | O_CLOEXEC) : -1;
    if (lock >= 0) {
        flock(lock, LOCK_EX); /* searches may end together */
        replace_latest(cell, source);
        close(lock);
    }
    nn_downgrade_error();
}
