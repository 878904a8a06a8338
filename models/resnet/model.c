/* The residual networks of He et al. (2015): stages of blocks, each stage at half the size and
 * twice the width of the one before. The defaults make ResNet-20 for CIFAR-10, and resnet18.yaml
 * beside this file ResNet-18. At the end is the way to timm's weights. */
#include "base/model.h"
#include "base/dataloader.h" /* for nn_parse_number */

enum { MOST_STAGES = 5, MOST_BLOCKS = 36, MOST_CHANNELS = 4, EXPANSION = 4 };
enum { CIFAR_STEM, IMAGENET_STEM, STRIDED_STEM };

typedef struct {
    Conv2d conv;
    BatchNorm norm;
} Unit;

typedef struct {
    Unit first, second;
    Unit third;    /* only in a bottleneck */
    Unit shortcut; /* only where the shape changes */
} Block;

typedef struct {
    int stages, blocks, width, stem;
    bool bottleneck, fixed_statistics, average_flips;
    TextList stage_blocks, pixel_mean, pixel_deviation;

    int depths[MOST_STAGES], depth; /* blocks in each stage, and in all */
    int standardised;               /* channels; 0 to leave the pixels as they are */
    float mean[MOST_CHANNELS], deviation[MOST_CHANNELS];
    Unit first;
    Block body[MOST_STAGES * MOST_BLOCKS];
    Heads heads;
} Resnet;

static const Option options[] = {
    NN_INT(Resnet, stages, 3, "each halves the size and doubles the width", .min = 1,
           .max = MOST_STAGES),
    NN_INT(Resnet, blocks, 3, "residual blocks in each stage", .min = 1, .max = MOST_BLOCKS),
    NN_LIST(Resnet, stage_blocks, NULL, "or a number for each, such as 3,4,6,3"),
    NN_BOOL(Resnet, bottleneck, false, "blocks of 1x1, 3x3 and 1x1, which give 4 times the width"),
    NN_INT(Resnet, width, 16, "channels of the first stage", .min = 1, .max = 512),
    NN_CHOICE(Resnet, stem, "cifar", "cifar|imagenet|strided",
              "a 3x3 convolution; 7x7 and a max pool, which quarter the size; or 3x3, halving it",
              .shapes_network = true),
    NN_LIST(Resnet, pixel_mean, NULL, "taken from each channel, whose pixels are from 0 to 1",
            .shapes_network = true),
    NN_LIST(Resnet, pixel_deviation, NULL, "by which each is then divided", .shapes_network = true),
    NN_BOOL(Resnet, fixed_statistics, false, "batch norms keep pretrained statistics in training"),
    NN_BOOL(Resnet, average_flips, false, "outside training, also look at each image's mirror"),
    {0},
};

static Unit new_unit(const Resnet *m, Builder *b, int in, int out, int kernel, int stride)
{
    Unit unit;
    unit.conv = nn_new_conv2d(b, "conv", in, out, .kernel = kernel, .stride = stride,
                              .pad = kernel / 2, .no_bias = true);
    unit.norm = nn_new_batch_norm(b, "norm", out);
    unit.norm.is_fixed = m->fixed_statistics;
    return unit;
}

static Block new_block(const Resnet *m, Builder *b, int in, int width, int stride)
{
    int out = m->bottleneck ? EXPANSION * width : width;
    Block block = {0};
    if (m->bottleneck) { /* the stride is the 3x3's, as in torchvision and timm */
        block.first = new_unit(m, nn_child(b, "first"), in, width, 1, 1);
        block.second = new_unit(m, nn_child(b, "second"), width, width, 3, stride);
        block.third = new_unit(m, nn_child(b, "third"), width, out, 1, 1);
    } else {
        block.first = new_unit(m, nn_child(b, "first"), in, out, 3, stride);
        block.second = new_unit(m, nn_child(b, "second"), out, out, 3, 1);
    }
    if (out != in)
        block.shortcut = new_unit(m, nn_child(b, "shortcut"), in, out, 1, stride);
    return block;
}

static bool read_depths(Resnet *m)
{
    const TextList *list = &m->stage_blocks;
    for (int i = 0; i < m->stages; i++) {
        double blocks = m->blocks;
        if (list->count && (list->count != m->stages || !nn_parse_number(list->items[i], &blocks) ||
                            !(blocks >= 1 && blocks <= MOST_BLOCKS) || blocks != (int)blocks))
            return nn_bad_input("stage_blocks: expected 1 to %d for each of the %d stages",
                                MOST_BLOCKS, m->stages);
        m->depths[i] = (int)blocks;
    }
    return true;
}

static bool read_pixel_scale(Resnet *m, int channels)
{
    if (!m->pixel_mean.count && !m->pixel_deviation.count)
        return true;
    bool fits = m->pixel_mean.count == channels && m->pixel_deviation.count == channels &&
                channels <= MOST_CHANNELS;
    for (int i = 0; fits && i < channels; i++) {
        double mean = 0, deviation = 0;
        fits = nn_parse_number(m->pixel_mean.items[i], &mean) &&
               nn_parse_number(m->pixel_deviation.items[i], &deviation) && deviation > 0;
        m->mean[i] = (float)mean;
        m->deviation[i] = (float)deviation;
    }
    m->standardised = channels;
    return fits ||
           nn_bad_input(
               "pixel_mean and pixel_deviation: expected a number, and one above 0, for each of the %d channels",
               channels);
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    Resnet *m = self;
    if (!read_depths(m) || !read_pixel_scale(m, data->input.dim[2]))
        return;
    int in = m->width;
    m->first = new_unit(m, nn_child(b, "stem"), data->input.dim[2], in,
                        m->stem == IMAGENET_STEM ? 7 : 3, m->stem == CIFAR_STEM ? 1 : 2);
    m->depth = 0;
    for (int stage = 0; stage < m->stages; stage++) {
        for (int i = 0; i < m->depths[stage]; i++, m->depth++) {
            int width = m->width << stage, stride = stage && !i ? 2 : 1;
            m->body[m->depth] = new_block(m, nn_child(b, "block%d", m->depth), in, width, stride);
            in = m->bottleneck ? EXPANSION * width : width;
        }
    }
    m->heads = nn_new_heads(b, in, data);
}

static Tensor run_block(Tensor x, const Block *block)
{
    Tensor y = nn_conv_norm(x, block->first.conv, block->first.norm, .relu = true);
    const Unit *last = &block->second;
    if (!nn_is_none(block->third.conv.weight)) {
        y = nn_conv_norm(y, last->conv, last->norm, .relu = true);
        last = &block->third;
    }
    if (!nn_is_none(block->shortcut.conv.weight))
        x = nn_conv_norm(x, block->shortcut.conv, block->shortcut.norm);
    return nn_conv_norm(y, last->conv, last->norm, .add = x, .relu = true);
}

static Tensor standardise(const Resnet *m, Tensor images)
{
    Shape channels = NN_SHAPE(m->standardised);
    images = nn_sub(images, nn_floats(channels, m->mean));
    return nn_div(images, nn_floats(channels, m->deviation));
}

static Tensor features(const Resnet *m, Tensor images)
{
    Mark start = nn_mark();
    Tensor x = m->standardised ? standardise(m, images) : images;
    x = nn_conv_norm(x, m->first.conv, m->first.norm, .relu = true);
    if (m->stem == IMAGENET_STEM)
        x = nn_max_pool2d(x, 3, .stride = 2, .pad = 1);
    for (int i = 0; i < m->depth; i++) {
        x = run_block(x, &m->body[i]);
        nn_forget(start, x); /* saves memory when no gradient is needed */
    }
    return nn_global_avg_pool(x);
}

static Output forward(const void *self, const Batch *batch)
{
    const Resnet *m = self;
    Tensor x = features(m, batch->input);
    if (m->average_flips && !nn_training())
        x = nn_average(NN_TENSORS(x, features(m, nn_flip(batch->input, 2))));
    return nn_heads(x, &m->heads, batch);
}

static const Default defaults[] = {
    {"optimizer", "sgd"},     {"learning_rate", "0.1"},
    {"momentum", "0.9"},      {"nesterov", "true"},
    {"weight_decay", "5e-4"}, {"lr_schedule", "cosine"},
    {"warmup_steps", "100"},  {"random_crop", "4"},
    {"random_flip", "true"},  {0},
};

/* As in tests/bench/torch_networks.py. */
#define TIMED                                                                                      \
    "--dataloader random_images --random_crop 0 --random_flip false --learning_rate 0.01 "         \
    "--lr_schedule constant --warmup_steps 0 "
/* Of the multiplications for one image. The backward pass doubles each, except the stem's. */
#define FLOPS(batch, stem, rest) (2.0 * (batch) * (2.0 * (stem) + 3.0 * (rest)))

static const Workload workloads[] = {
    {"resnet20-train", TIMED "--batch_size 128", .flops = FLOPS(128, 442368, 40370816)},
    {"resnet18-train",
     TIMED "--batch_size 16 --image_side 224 --stem imagenet --stages 4 --blocks 2 --width 64",
     .flops = FLOPS(16, 118013952, 1695552512)},
    {0},
};

#define TIMM_RESNETS "resnet18|resnet34|resnet50|resnet101|resnet152"

/* The statistics of unlike images, such as enlarged ones, would undo much of what was learnt. */
static void suggest_fine_tuning(Pretrained *p)
{
    static const Default recipe[] = {{"fixed_statistics", "true"},     {"optimizer", "adamw"},
                                     {"weight_decay", "0.01"},         {"warmup_steps", "30"},
                                     {"train_batch_size", "32"},       {"num_epochs", "4"},
                                     {"learning_rate_scale", "head=5"}};
    for (int i = 0; i < NN_COUNT(recipe); i++)
        nn_suggest_option(p, recipe[i].option, "%s", recipe[i].value);
    /* LAMB, the optimiser of these recipes, leaves weights several times as large as SGD does. */
    const char *tag = nn_config_string(p, "pretrained_cfg.tag", "");
    bool are_large = nn_find_choice("a1_in1k|a2_in1k|a3_in1k", tag) >= 0;
    nn_suggest_option(p, "learning_rate", "%g", are_large ? 5e-4 : 1e-4);
}

static void configure_timm(Pretrained *p)
{
    static const char *const depths[] = {"2,2,2,2", "3,4,6,3", "3,4,6,3", "3,4,23,3", "3,8,36,3"};
    int size = nn_expect(p, "architecture", TIMM_RESNETS);
    nn_give(p, "stem", "imagenet");
    nn_give(p, "stages", "4");
    nn_give(p, "width", "%d", NN_MAX(nn_their_shape(p, "conv1.weight").dim[0], 1));
    nn_give(p, "stage_blocks", "%s", depths[size]);
    nn_give(p, "bottleneck", "%s", size >= 2 ? "true" : "false");
    nn_expect(p, "model_args", "");
    nn_expect(p, "global_pool", "avg");

    nn_take(p, "pixel_mean", "pretrained_cfg.mean", NULL);
    nn_take(p, "pixel_deviation", "pretrained_cfg.std", NULL);
    nn_expect(p, "pretrained_cfg.crop_mode", "center");
    int channels = nn_config_count(p, "pretrained_cfg.input_size.0", 0);
    int height = nn_config_count(p, "pretrained_cfg.input_size.1", 0);
    int width = nn_config_count(p, "pretrained_cfg.input_size.2", 0);
    const char *filter = nn_config_string(p, "pretrained_cfg.interpolation", "bicubic");
    nn_reads_images(p, NN_SHAPE(height, width, channels), filter,
                    nn_config_number(p, "pretrained_cfg.crop_pct", 0.875));
    if (nn_their_shape(p, "fc.weight").rank)
        nn_has_head(p, nn_their_shape(p, "fc.weight").dim[0]);

    suggest_fine_tuning(p);
}

/* Our blocks are numbered through; theirs by stage, from 1, and within it. */
static void number_by_stage(const void *self, int *numbers)
{
    const Resnet *m = self;
    int stage = 0, block = numbers[0];
    while (stage < m->stages - 1 && block >= m->depths[stage])
        block -= m->depths[stage++];
    numbers[0] = stage + 1;
    numbers[1] = block;
}

static const Rename timm_names[] = {
    {"conv1", .ours = "stem.conv", NN_CHANNELS_FIRST},
    {"bn1", .ours = "stem.norm"},
    {"layer#.#.conv1", .ours = "block#.first.conv", NN_CHANNELS_FIRST},
    {"layer#.#.bn1", .ours = "block#.first.norm"},
    {"layer#.#.conv2", .ours = "block#.second.conv", NN_CHANNELS_FIRST},
    {"layer#.#.bn2", .ours = "block#.second.norm"},
    {"layer#.#.conv3", .ours = "block#.third.conv", NN_CHANNELS_FIRST},
    {"layer#.#.bn3", .ours = "block#.third.norm"},
    {"layer#.#.downsample.0", .ours = "block#.shortcut.conv", NN_CHANNELS_FIRST},
    {"layer#.#.downsample.1", .ours = "block#.shortcut.norm"},
    {"fc", .ours = "head"},
    {0},
};

static const Family families[] = {
    {"timm's ResNet", "architecture", TIMM_RESNETS, configure_timm, timm_names,
     .loader = "image_folder", .renumber = number_by_stage},
    {0},
};

const BaseModel resnet_model = {
    .info = {.help = "a residual network: ResNet-20 for CIFAR-10, or ResNet-18 to -152",
             .size = sizeof(Resnet),
             .options = options,
             .defaults = defaults},
    .build = build,
    .forward = forward,
    .takes = NN_IMAGE_DATA,
    .workloads = workloads,
    .families = families,
};
