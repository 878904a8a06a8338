#include "base/formats/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/core/values.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are written in the host's order");

#define CHECKSUM_LEAD "{\"__metadata__\":{\"crc32\":\""
#define NO_CHECKSUM "00000000"

enum {
    LENGTH_SIZE = 8,
    CHECKSUM_AT = LENGTH_SIZE + sizeof CHECKSUM_LEAD - 1,
    CHECKSUM_DIGITS = sizeof NO_CHECKSUM - 1,
    LARGEST_HEADER = 100000000,
};

size_t nn_dtype_size(const char *dtype)
{
    int power = nn_find_choice("U8/I8/BOOL|F16/BF16/I16/U16|F32/I32/U32|F64/I64/U64", dtype);
    return power < 0 ? 0 : (size_t)1 << power;
}

static bool read_entry(Safetensors *file, const cJSON *entry, const char *data, size_t available)
{
    StoredTensor tensor = {entry->string, nn_json_text(entry, "dtype", ""), .data = data};
    const cJSON *shape = nn_json_get(entry, "shape"), *offsets = nn_json_get(entry, "data_offsets");
    int64_t begin = 0, end = 0, size;
    bool valid = nn_dtype_size(tensor.dtype) && cJSON_IsArray(shape) &&
                 cJSON_GetArraySize(shape) <= NN_MAX_RANK && cJSON_IsArray(offsets) &&
                 cJSON_GetArraySize(offsets) == 2 &&
                 nn_json_count(offsets->child, INT64_MAX, &begin) &&
                 nn_json_count(offsets->child->next, INT64_MAX, &end);
    for (const cJSON *dim = valid ? shape->child : NULL; valid && dim; dim = dim->next) {
        valid = nn_json_count(dim, INT_MAX, &size);
        tensor.shape = nn_with_last_dim(tensor.shape, valid ? (int)size : 0);
    }
    tensor.size = (size_t)nn_shape_count(tensor.shape) * nn_dtype_size(tensor.dtype);
    if (!valid || end - begin != (int64_t)tensor.size || nn_find_stored(file, tensor.name))
        return nn_bad_input("%s: the header's entry for %s is invalid", file->path.text,
                            nn_excerpt(tensor.name).text);
    if ((size_t)end > available)
        return nn_bad_input("%s: truncated: %s lies past the end", file->path.text,
                            nn_excerpt(tensor.name).text);
    tensor.data = data + begin;
    NN_PUSH(file->tensors, tensor);
    return true;
}

static int compare_places(const void *a, const void *b)
{
    const StoredTensor *first = a, *second = b;
    if (first->data != second->data)
        return first->data < second->data ? -1 : 1;
    return (first->size > second->size) - (first->size < second->size);
}

static bool read_header(Safetensors *file)
{
    const char *bytes = file->mapping, *path = file->path.text;
    uint64_t size;
    memcpy(&size, bytes, sizeof size);
    if (size > LARGEST_HEADER || size > file->size - LENGTH_SIZE)
        return nn_bad_input("%s: truncated, or not a safetensors file", path);
    file->header = nn_parse_json(bytes + LENGTH_SIZE, size, path);
    if (!cJSON_IsObject(file->header))
        return nn_bad_input("%s: the header is not a JSON object", path);
    file->metadata = nn_json_get(file->header, "__metadata__");

    const char *next = bytes + LENGTH_SIZE + size, *end = bytes + file->size;
    for (const cJSON *entry = file->header->child; entry; entry = entry->next)
        if (entry != file->metadata && !read_entry(file, entry, next, (size_t)(end - next)))
            return false;
    if (file->tensors.count)
        qsort(file->tensors.items, (size_t)file->tensors.count, sizeof(StoredTensor),
              compare_places);
    for (int64_t i = 0; i < file->tensors.count; next += file->tensors.items[i++].size)
        if (file->tensors.items[i].data != next)
            return nn_bad_input("%s: a gap or overlap before %s", path,
                                nn_excerpt(file->tensors.items[i].name).text);
    return next == end || nn_bad_input("%s: stray bytes follow the last tensor", path);
}

void nn_release_stored(const Safetensors *file, const void *data, size_t size)
{
    size_t at = (uintptr_t)data - (uintptr_t)file->mapping;
    size_t ahead = at % (size_t)sysconf(_SC_PAGESIZE);
    if (at < file->size && size <= file->size - at)
        madvise((char *)file->mapping + at - ahead, size + ahead, MADV_DONTNEED);
}

static bool verify_checksum(const Safetensors *file)
{
    const Bytef *bytes = file->mapping;
    size_t rest = CHECKSUM_AT + CHECKSUM_DIGITS;
    if (file->size < rest ||
        memcmp(bytes + LENGTH_SIZE, CHECKSUM_LEAD, CHECKSUM_AT - LENGTH_SIZE) != 0)
        return true;
    uLong sum =
        crc32_z(crc32_z(0, bytes, CHECKSUM_AT), (const Bytef *)NO_CHECKSUM, CHECKSUM_DIGITS);
    for (size_t at = rest; at < file->size; at += NN_STORED_PIECE) {
        size_t size = NN_MIN(NN_STORED_PIECE, file->size - at);
        sum = crc32_z(sum, bytes + at, size);
        nn_release_stored(file, bytes + at, size);
    }
    char digits[24];
    snprintf(digits, sizeof digits, "%08lx", sum);
    return memcmp(digits, bytes + CHECKSUM_AT, CHECKSUM_DIGITS) == 0 ||
           nn_bad_input("%s: damaged: the checksum does not match", file->path.text);
}

bool nn_open_safetensors(const char *path, Safetensors *file)
{
    *file = (Safetensors){.path = nn_path("%s", path)};
    int handle = open(path, O_RDONLY | O_CLOEXEC);
    if (handle < 0)
        return nn_bad_input("cannot read %s: %s", path, strerror(errno));
    struct stat status;
    file->size = fstat(handle, &status) == 0 ? (size_t)status.st_size : 0;
    void *mapping = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, handle, 0);
    file->mapping = mapping == MAP_FAILED ? NULL : mapping;
    if (file->size < LENGTH_SIZE)
        nn_bad_input("%s: truncated: only %zu bytes long", path, file->size);
    else if (!file->mapping)
        nn_bad_input("cannot read %s: %s", path, strerror(errno));
    close(handle);
    if (file->mapping && nn_ok() && read_header(file) && verify_checksum(file))
        return true;
    nn_close_safetensors(file);
    return false;
}

const StoredTensor *nn_find_stored(const Safetensors *file, const char *name)
{
    for (int64_t i = 0; i < file->tensors.count; i++)
        if (strcmp(file->tensors.items[i].name, name) == 0)
            return &file->tensors.items[i];
    return NULL;
}

void nn_close_safetensors(Safetensors *file)
{
    for (int64_t i = 0; i < file->edits.count; i++)
        free(file->edits.items[i]);
    free(file->edits.items);
    if (file->mapping)
        munmap(file->mapping, file->size);
    cJSON_Delete(file->header);
    free(file->tensors.items);
    *file = (Safetensors){0};
}

static cJSON *describe(const StoredTensor *tensors, int64_t count, const cJSON *metadata)
{
    cJSON *header = cJSON_CreateObject(), *notes = cJSON_AddObjectToObject(header, "__metadata__");
    cJSON_AddStringToObject(notes, "crc32", NO_CHECKSUM);
    for (const cJSON *note = metadata ? metadata->child : NULL; note; note = note->next)
        cJSON_AddStringToObject(notes, note->string, note->valuestring);
    double range[2] = {0};
    for (const StoredTensor *tensor = tensors; tensor < tensors + count; tensor++) {
        range[0] = range[1];
        range[1] += (double)tensor->size;
        cJSON *entry = cJSON_AddObjectToObject(header, tensor->name);
        cJSON_AddStringToObject(entry, "dtype", tensor->dtype);
        cJSON_AddItemToObject(entry, "shape",
                              cJSON_CreateIntArray(tensor->shape.dim, tensor->shape.rank));
        cJSON_AddItemToObject(entry, "data_offsets", cJSON_CreateDoubleArray(range, 2));
    }
    return header;
}

bool nn_begin_safetensors(SafetensorsWriter *writer, const char *path, const StoredTensor *tensors,
                          int64_t count, const cJSON *metadata)
{
    writer->checksum = 0;
    if (!nn_begin_file(&writer->file, path))
        return false;
    cJSON *header = describe(tensors, count, metadata);
    Buffer text = {0};
    nn_append_json(&text, header, false);
    nn_appendf(&text, "%*s", (int)(-text.size % 8), "");
    uint64_t size = text.size;
    nn_write_tensor_bytes(writer, &size, sizeof size);
    nn_write_tensor_bytes(writer, text.data, text.size);
    nn_buffer_free(&text);
    cJSON_Delete(header);
    return true;
}

void nn_write_tensor_bytes(SafetensorsWriter *writer, const void *bytes, size_t size)
{
    if (!nn_ok())
        return;
    writer->checksum = (uint32_t)crc32_z(writer->checksum, bytes, size);
    if (fwrite(bytes, 1, size, writer->file.stream) != size)
        nn_fail("cannot write %s: %s", writer->file.path.text, strerror(errno));
}

bool nn_finish_safetensors(SafetensorsWriter *writer)
{
    if (fseek(writer->file.stream, CHECKSUM_AT, SEEK_SET) != 0)
        nn_fail("cannot write %s: %s", writer->file.path.text, strerror(errno));
    if (!nn_ok()) {
        nn_abandon_file(&writer->file);
        return false;
    }
    fprintf(writer->file.stream, "%08x", writer->checksum);
    return nn_commit_file(&writer->file);
}
