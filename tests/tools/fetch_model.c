/* fetch_model SOURCE [FILE]: brings a model from the Hub, or only config.json and that file, and
 * prints its folder. */
#include "base/core/log.h"
#include "base/hub/hub.h"
#include "base/jobs/signals.h"

int main(int argc, char **argv)
{
    const char *source = argc > 1 ? argv[1] : "";
    HubModel model;
    nn_catch_stop_signals();
    if (!nn_is_hub_name(source))
        nn_refuse_missing_source(source);
    else if (nn_fetch_hub_config(source, &model) &&
             (argc > 2 ? nn_fetch_hub_file(&model, argv[2]) : nn_fetch_hub_model(&model)))
        puts(model.folder.text);
    if (!nn_ok())
        nn_message(NN_LOG_ERROR, "%s", nn_error_message());
    return (int)nn_status();
}
