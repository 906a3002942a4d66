#include "src/ptx/description.h"

#include <inttypes.h>
#include <string.h>

#include "src/ptx/packing.h"

enum { MAX_THREADS = 1024, MAX_CLUSTER = 8, MAX_ARRAYS = 1024, MAX_SHARED_NAMES = 1024 };

static uint64_t volume(const uint32_t sizes[3]) { return (uint64_t)sizes[0] * sizes[1] * sizes[2]; }

static const char* show(tes_field_t field, const uint32_t sizes[3]) {
  return tes_format(field.diag->arena, "[%u, %u, %u]", sizes[0], sizes[1], sizes[2]);
}

static tes_status_t read_extent(tes_field_t field, const int64_t limits[3], uint32_t out_sizes[3]) {
  size_t count = 0;
  TES_TRY(tes_field_list(field, 1, 3, &count));
  for (size_t i = 0; i < 3; i++) {
    int64_t size = 1;
    if (i < count) TES_TRY(tes_field_int(tes_field_item(field, i), 1, limits[i], &size));
    out_sizes[i] = (uint32_t)size;
  }
  return TES_OK;
}

static tes_status_t read_sizes(tes_field_t description, tes_ptx_launch_t* launch) {
  tes_field_t block = tes_field_member(description, "block");
  tes_field_t cluster = tes_field_member(description, "cluster");
  TES_TRY(read_extent(tes_field_member(description, "grid"),
                      (int64_t[]){INT32_MAX, UINT16_MAX, UINT16_MAX}, launch->grid));
  TES_TRY(read_extent(block, (int64_t[]){MAX_THREADS, MAX_THREADS, 64}, launch->block));
  if (volume(launch->block) > MAX_THREADS) {
    return tes_field_error(block, "has %" PRIu64 " threads; the limit is %d", volume(launch->block),
                           MAX_THREADS);
  }
  if (cluster.json) {
    TES_TRY(
        read_extent(cluster, (int64_t[]){MAX_CLUSTER, MAX_CLUSTER, MAX_CLUSTER}, launch->cluster));
  }
  int64_t bytes = 0;
  TES_TRY(tes_field_optional_size(tes_field_member(description, "shared_bytes"), TES_PTX_MAX_SHARED,
                                  &bytes));
  launch->shared_bytes = (uint32_t)bytes;
  return TES_OK;
}

static tes_status_t read_array(tes_field_t field, tes_ptx_launch_t* launch) {
  enum { IN, OUT, INOUT };
  tes_ptx_array_t array = {0};
  tes_field_t name = tes_field_member(field, "name");
  int use = IN;
  TES_TRY(tes_field_object(field, TES_KEYS("name", "dtype", "shape", "use")));
  TES_TRY(tes_field_string(name, &array.name));
  TES_TRY(tes_field_shape(field, &array.shape));
  TES_TRY(tes_field_choice(tes_field_member(field, "use"), TES_KEYS("in", "out", "inout"), &use));
  if (tes_packed_bytes(&array.shape) >> TES_EMU_HEAP_SHIFT) {
    return tes_field_error(field, "takes %s; an array must be under 64 GiB",
                           tes_format_bytes(field.diag->arena, tes_packed_bytes(&array.shape)));
  }
  for (size_t i = 0; i < launch->arrays.count; i++) {
    if (!tes_streq(launch->arrays.items[i].name, array.name)) continue;
    return tes_field_error(name, "is \"%s\", which arrays[%zu] is called too", array.name, i);
  }
  array.operand = use == OUT ? -1 : launch->operand_count++;
  array.result = use == IN ? -1 : launch->result_count++;
  TES_PUSH(field.diag->arena, &launch->arrays, array);
  return TES_OK;
}

static tes_status_t read_shared_name(tes_field_t field, tes_ptx_launch_t* launch) {
  tes_emu_shared_name_t part = {.shape = {.dtype = TES_U8}};
  int64_t offset = 0;
  int64_t bytes = 0;
  TES_TRY(tes_field_object(field, TES_KEYS("name", "offset", "bytes", "dtype", "shape")));
  TES_TRY(tes_field_string(tes_field_member(field, "name"), &part.name));
  TES_TRY(tes_field_int(tes_field_member(field, "offset"), 0, TES_PTX_MAX_SHARED, &offset));
  TES_TRY(tes_field_int(tes_field_member(field, "bytes"), 1, TES_PTX_MAX_SHARED, &bytes));
  if (offset + bytes > launch->shared_bytes) {
    return tes_field_error(field, "ends at byte %" PRId64 ", but shared_bytes is %u",
                           offset + bytes, launch->shared_bytes);
  }
  if (json_object_get(field.json, "dtype") || json_object_get(field.json, "shape")) {
    TES_TRY(tes_field_shape(field, &part.shape));
    if (tes_packed_bytes(&part.shape) != bytes) {
      return tes_field_error(field, "has %" PRId64 " bytes, but %s takes %" PRId64, bytes,
                             tes_shape_format(field.diag->arena, &part.shape),
                             tes_packed_bytes(&part.shape));
    }
  }
  part.offset = (uint32_t)offset;
  part.bytes = (uint32_t)bytes;
  for (size_t i = 0; i < launch->shared_names.count; i++) {
    const tes_emu_shared_name_t* other = &launch->shared_names.items[i];
    if (other->offset < offset + bytes && offset < other->offset + other->bytes) {
      return tes_field_error(field, "overlaps shared[%zu], %s", i, other->name);
    }
  }
  TES_PUSH(field.diag->arena, &launch->shared_names, part);
  return TES_OK;
}

static tes_status_t check_files(tes_field_t files) {
  if (!json_is_object(files.json)) return tes_field_error(files, "must be an object");
  const char* key = NULL;
  json_t* value = NULL;
  json_object_foreach((json_t*)files.json, key, value) {
    tes_field_t field = tes_field_member(files, key);
    const char* name = NULL;
    TES_TRY(tes_field_string(field, &name));
    if (strpbrk(name, "\"\\\r\n")) {
      return tes_field_error(field, "must have no quote, backslash or line end");
    }
  }
  return TES_OK;
}

tes_status_t tes_ptx_read_description(tes_field_t description, tes_ptx_launch_t* launch) {
  TES_TRY(
      tes_field_object(description, TES_KEYS("entry", "grid", "block", "cluster", "shared_bytes",
                                             "arrays", "params", "shared", "files")));
  TES_TRY(read_sizes(description, launch));
  tes_field_t arrays = tes_field_member(description, "arrays");
  size_t count = 0;
  TES_TRY(tes_field_list(arrays, 0, MAX_ARRAYS, &count));
  for (size_t i = 0; i < count; i++) TES_TRY(read_array(tes_field_item(arrays, i), launch));
  tes_field_t shared = tes_field_member(description, "shared");
  count = 0;
  if (shared.json) TES_TRY(tes_field_list(shared, 0, MAX_SHARED_NAMES, &count));
  for (size_t i = 0; i < count; i++) TES_TRY(read_shared_name(tes_field_item(shared, i), launch));
  tes_field_t files = tes_field_member(description, "files");
  return files.json ? check_files(files) : TES_OK;
}

static tes_status_t obey(tes_field_t field, const uint32_t sizes[3], const char* directive,
                         const uint32_t required[3]) {
  if (!required[0] || memcmp(sizes, required, 3 * sizeof *sizes) == 0) return TES_OK;
  return tes_field_error(field, "is %s, but the entry's %s is %s", show(field, sizes), directive,
                         show(field, required));
}

static tes_status_t fit_cluster(tes_field_t field, tes_ptx_launch_t* launch) {
  const uint32_t* required = launch->entry->required_cluster;
  uint32_t* cluster = launch->cluster;
  for (int i = 0; i < 3 && !field.json; i++) cluster[i] = TES_MAX(required[i], 1);
  TES_TRY(obey(field, cluster, ".reqnctapercluster", required));
  for (int i = 0; i < 3; i++) {
    if (launch->grid[i] % cluster[i] == 0 && volume(cluster) <= MAX_CLUSTER) continue;
    return tes_field_error(field, "is %s; it must have at most %d blocks, and divide the grid, %s",
                           show(field, cluster), MAX_CLUSTER, show(field, launch->grid));
  }
  return TES_OK;
}

tes_status_t tes_ptx_fit_to_entry(tes_field_t description, tes_ptx_launch_t* launch) {
  const tes_ptx_kernel_t* entry = launch->entry;
  tes_field_t block = tes_field_member(description, "block");
  TES_TRY(obey(block, launch->block, ".reqntid", entry->required_block));
  if (entry->max_block[0] && volume(launch->block) > volume(entry->max_block)) {
    return tes_field_error(block, "is %s, but the entry's .maxntid is %s",
                           show(block, launch->block), show(block, entry->max_block));
  }
  TES_TRY(fit_cluster(tes_field_member(description, "cluster"), launch));
  if ((uint64_t)launch->shared_bytes + entry->static_shared_bytes <= TES_PTX_MAX_SHARED) {
    return TES_OK;
  }
  return tes_field_error(tes_field_member(description, "shared_bytes"),
                         "is %u, and the entry has %u of its own; a block may have %d in all",
                         launch->shared_bytes, entry->static_shared_bytes, TES_PTX_MAX_SHARED);
}
