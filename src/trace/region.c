// Keeps each region once. A region is first brought into a normal form, so that the many ways in
// which views spell one box of an array come to the same pattern.

#include "src/trace/trace.h"

// Lists the dimensions that repeat something, by rising stride, and returns how many there are.
static int sort_dimensions(const tes_region_t* region, int* out_order) {
  int count = 0;
  for (int d = 0; d < region->rank; d++) {
    if (region->counts[d] == 1 || region->strides[d] == 0) continue;
    int at = count++;
    for (; at > 0 && region->strides[out_order[at - 1]] > region->strides[d]; at--) {
      out_order[at] = out_order[at - 1];
    }
    out_order[at] = d;
  }
  return count;
}

// Writes a region's normal form, and returns how many numbers that is: the run, and then a count
// and a stride for each dimension that is left, innermost first. A dimension whose runs touch or
// overlap only lengthens the run, and one that carries on where the one inside it ends only
// multiplies that one's count.
static int pattern_key(const tes_region_t* region, int64_t* out_key) {
  int order[TES_REGION_MAX_RANK];
  int rank = sort_dimensions(region, order);
  int size = 1;
  out_key[0] = region->run;
  for (int i = 0; i < rank; i++) {
    int64_t count = region->counts[order[i]];
    int64_t stride = region->strides[order[i]];
    if (size == 1 && stride <= out_key[0]) {
      out_key[0] += (count - 1) * stride;
    } else if (size > 1 && stride == out_key[size - 2] * out_key[size - 1]) {
      out_key[size - 2] *= count;
    } else {
      out_key[size++] = count;
      out_key[size++] = stride;
    }
  }
  return size;
}

static tes_id_t intern_pattern(tes_trace_t* trace, const tes_region_t* region) {
  int64_t key[1 + 2 * TES_REGION_MAX_RANK];
  int size = pattern_key(region, key);
  tes_map_value_t* id =
      tes_map_insert(trace->arena, &trace->pattern_ids, key, sizeof key[0] * (size_t)size);
  if (!id->integer) {
    tes_region_t pattern = {.run = key[0]};
    for (int i = size; i > 2; i -= 2) {
      pattern.counts[pattern.rank] = key[i - 2];
      pattern.strides[pattern.rank++] = key[i - 1];
    }
    id->integer = (int64_t)trace->patterns.count;
    TES_PUSH(trace->arena, &trace->patterns, pattern);
  }
  return (tes_id_t)id->integer;
}

tes_id_t tes_trace_region(tes_trace_t* trace, const tes_region_t* region) {
  if (region->run <= 0) return 0;
  for (int d = 0; d < region->rank; d++) {
    if (region->counts[d] <= 0) return 0;
  }
  tes_placed_region_t placed = {region->buffer, intern_pattern(trace, region), region->offset};
  return tes_trace_placed_region(trace, placed);
}

tes_region_t tes_trace_get_region(const tes_trace_t* trace, tes_id_t id) {
  tes_placed_region_t placed = trace->regions.items[id];
  tes_region_t region = trace->patterns.items[placed.pattern];
  region.buffer = placed.buffer;
  region.offset = placed.offset;
  return region;
}

int64_t tes_trace_region_end(const tes_trace_t* trace, tes_id_t id) {
  const tes_region_t* pattern = &trace->patterns.items[trace->regions.items[id].pattern];
  int64_t end = trace->regions.items[id].offset + pattern->run;
  for (int d = 0; d < pattern->rank; d++) end += (pattern->counts[d] - 1) * pattern->strides[d];
  return end;
}
