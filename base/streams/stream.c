#include "base/streams/stream.h"

#include <inttypes.h>
#include <string.h>

#include "base/autograd/graph.h"
#include "base/core/clock.h"
#include "base/streams/streaming.h"

enum { PIECE_SIZE = 8 };

Portion nn_portion(Shard shard, int total)
{
    int shards = NN_MAX(shard.count, 1), each = total / shards, larger = total % shards;
    int count = each + (shard.index < larger);
    if (!count)
        return (Portion){.count = 1};
    return (Portion){shard.index * each + NN_MIN(shard.index, larger), count,
                     (float)count / (float)total};
}

static int64_t example_count(const StreamSource *source)
{
    return source->spec->count[source->split];
}

/* Batches, or for a sequence time steps, that the split fills. */
static int64_t row_count(const StreamSource *source)
{
    int64_t count = example_count(source);
    return source->training ? count / source->batch_size : nn_divide_up(count, source->batch_size);
}

int64_t nn_sweep_length(const Stream *stream)
{
    const StreamSource *source = &stream->source;
    return stream->room.memory ? nn_divide_up(row_count(source), source->window) : 1;
}

static bool reject_short_data(const StreamSource *source)
{
    int64_t count = example_count(source);
    const char *name = nn_split_name(source->split);
    if (!count)
        return nn_bad_input("the data has no %s split", name);
    int64_t window = NN_MIN(source->window, count);
    return nn_bad_input(
        "the %s text has %" PRId64 " tokens, too short for a batch of %d lanes by %d "
        "steps; --train_batch_size %" PRId64 " --sequence_length %" PRId64 " or less would fit",
        name, count, source->batch_size, source->window, count / window, window);
}

bool nn_open_stream(Stream *stream, StreamSource source, const Network *network)
{
    const DataSpec *spec = source.spec;
    if (!spec->sequence)
        source.window = 1;
    if (!spec->sequence && example_count(&source))
        source.batch_size = (int)NN_MIN(source.batch_size, example_count(&source));
    Portion own = nn_portion(source.shard, source.batch_size);
    *stream =
        (Stream){source, .lanes = {network, own.count, own.first, .total = source.batch_size}};
    if (row_count(&source) < (source.training ? source.window : 1))
        return reject_short_data(&source);
    size_t examples = (size_t)own.count * (size_t)NN_MIN(source.window, row_count(&source));
    examples *= spec->sequence ? 1 : NN_PREFETCH_DEPTH;
    stream->room = nn_new_examples(spec, (int64_t)examples);
    return stream->room.memory;
}

void nn_close_stream(Stream *stream)
{
    nn_stop_prefetch(stream->prefetcher);
    nn_free_lanes(&stream->lanes);
    free(stream->room.memory);
}

void nn_drop_state(Stream *stream)
{
    nn_zero_lanes(&stream->lanes);
}

static Example read_example(const Stream *stream, uint64_t key, int64_t index, int64_t place)
{
    const StreamSource *source = &stream->source;
    Example example = nn_example_at(stream->room, place);
    Rng rng = {.key = nn_mix(key, (uint64_t)index)};
    if (nn_ok() && nn_read_example(source->dataset, source->split, index, &rng, example) &&
        source->training && !source->is_unaugmented)
        nn_augment(source->dataset, &rng, example);
    return example;
}

static uint64_t sweep_key(const Stream *stream, int64_t position)
{
    return nn_mix(stream->source.seed, (uint64_t)(position / nn_sweep_length(stream)));
}

/* `steps` is 0 unless the data is a sequence. */
static Batch finish_batch(Stream *stream, Example first, int steps, Portion own, int64_t examples)
{
    const DataSpec *spec = stream->source.spec;
    Batch batch;
    if (steps) {
        Tensor inputs = nn_upload(
            spec->input_type, nn_with_first_dim(steps, nn_with_first_dim(own.count, spec->input)),
            first.input);
        Tensor targets = nn_upload(
            spec->target_type, nn_with_first_dim(steps, nn_with_first_dim(own.count, spec->target)),
            first.target);
        batch = nn_make_batch(&stream->lanes, inputs, targets, 0);
        batch.spec = spec;
    } else {
        batch = nn_upload_batch(&stream->lanes, first, own.count, true);
    }
    nn_graph()->share = own.share;
    stream->latest = batch.input;
    batch.examples = own.share > 0 ? examples : 0;
    return batch;
}

/* Lanes are contiguous. When evaluating, the first few take one more each, to use up the
 * remainder; the others then read on as padding. */
static Batch window_at(Stream *stream, int64_t position)
{
    int64_t batch = position % nn_sweep_length(stream);
    uint64_t key = sweep_key(stream, position);
    stream->waited -= nn_seconds();
    const StreamSource *source = &stream->source;
    int64_t count = example_count(source), lanes = source->batch_size, length = count / lanes;
    int64_t longer = source->training ? 0 : count % lanes, first = batch * source->window;
    int steps = (int)NN_MIN(source->window, row_count(source) - first);
    int64_t examples = 0;
    Portion own = nn_portion(source->shard, source->batch_size);
    for (int64_t lane = own.first; lane < own.first + own.count; lane++) {
        int64_t start = lane * length + NN_MIN(lane, longer) + first;
        for (int64_t t = 0; t < steps; t++) {
            Example example =
                read_example(stream, key, (start + t) % count, t * own.count + lane - own.first);
            if (first + t < length + (lane < longer))
                examples++;
            else
                memset(example.target, 0xFF, source->spec->fields.items[1].size);
        }
    }
    stream->waited += nn_seconds();
    return finish_batch(stream, nn_example_at(stream->room, 0), steps, own, examples);
}

static int64_t first_example(const Stream *stream, int64_t position)
{
    return position % nn_sweep_length(stream) * stream->source.batch_size;
}

static int64_t first_place(const Stream *stream, int64_t position)
{
    return position % NN_PREFETCH_DEPTH * stream->lanes.count;
}

static Portion portion_at(const Stream *stream, int64_t position)
{
    const StreamSource *source = &stream->source;
    return nn_portion(
        source->shard,
        (int)NN_MIN(source->batch_size, example_count(source) - first_example(stream, position)));
}

static int64_t example_at(const Stream *stream, int64_t position, int64_t row)
{
    const StreamSource *source = &stream->source;
    int64_t place = first_example(stream, position) + portion_at(stream, position).first + row;
    return source->training
               ? nn_shuffled_index(sweep_key(stream, position), place, example_count(source))
               : place;
}

int64_t nn_index_of_row(const Stream *stream, const Batch *batch, int64_t row)
{
    bool is_known = !stream->source.spec->sequence && batch->input.serial == stream->latest.serial;
    return is_known ? example_at(stream, stream->position - 1, row) : -1;
}

static void fill_piece(const void *context, int64_t position, int piece)
{
    const Stream *stream = context;
    int64_t end = NN_MIN((int64_t)(piece + 1) * PIECE_SIZE, portion_at(stream, position).count);
    uint64_t key = sweep_key(stream, position);
    for (int64_t i = (int64_t)piece * PIECE_SIZE; i < end; i++)
        read_example(stream, key, example_at(stream, position, i),
                     first_place(stream, position) + i);
}

static Batch examples_at(Stream *stream, int64_t position)
{
    const StreamSource *source = &stream->source;
    if (!stream->prefetcher)
        stream->prefetcher = nn_start_prefetch(
            fill_piece, stream, (int)nn_divide_up(stream->lanes.count, PIECE_SIZE), source->threads,
            source->training ? INT64_MAX : nn_sweep_length(stream));
    stream->waited -= nn_seconds();
    nn_await_batch(stream->prefetcher, position);
    stream->waited += nn_seconds();
    Portion own = portion_at(stream, position);
    return finish_batch(stream, nn_example_at(stream->room, first_place(stream, position)), 0, own,
                        own.count);
}

Example nn_latest_examples(const Stream *stream, int64_t *first_index)
{
    int64_t position = stream->position - 1;
    *first_index = first_example(stream, position) + portion_at(stream, position).first;
    return nn_example_at(stream->room, first_place(stream, position));
}

Batch nn_next_batch(Stream *stream)
{
    if (nn_ok() && !stream->room.memory)
        reject_short_data(&stream->source);
    if (!nn_ok())
        return (Batch){.lanes = &stream->lanes};
    int64_t position = stream->position++;
    if (position % nn_sweep_length(stream) == 0)
        nn_drop_state(stream);
    return (stream->source.spec->sequence ? window_at : examples_at)(stream, position);
}
