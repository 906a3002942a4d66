// Most clusters of a launch do the same, each at its own place in the arrays. Moving all of a
// trace's regions of one buffer by one distance changes no verdict. So a trace's *signature* has
// everything that the search depends on, with each region's offset taken from the first of its
// buffer, and two traces with the same signature, byte for byte, need one search.

#include <string.h>

#include "src/emulator/tracing/tracer.h"

// What does not fit is searched each time.
enum { MAX_SIGNATURES = 1024, MAX_BYTES = 128 << 20 };

static void put(tes_text_t* signature, const void* bytes, size_t size) {
  tes_text_append(signature, (const char*)&size, sizeof size);
  if (size) tes_text_append(signature, bytes, size);
}

#define PUT_NUMBERS(signature, ...) \
  put(signature, (int64_t[]){__VA_ARGS__}, sizeof(int64_t[]){__VA_ARGS__})

static void put_regions(tes_text_t* signature, const tes_trace_t* trace) {
  const tes_placed_region_t** firsts =
      TES_NEW_ARRAY(signature->arena, const tes_placed_region_t*, trace->buffers.count);
  for (size_t i = 1; i < trace->regions.count; i++) {
    const tes_placed_region_t* region = &trace->regions.items[i];
    if (!firsts[region->buffer]) firsts[region->buffer] = region;
    PUT_NUMBERS(signature, region->buffer, region->pattern,
                region->offset - firsts[region->buffer]->offset);
  }
  for (size_t i = 1; i < trace->patterns.count; i++) {
    const tes_region_t* pattern = &trace->patterns.items[i];
    PUT_NUMBERS(signature, pattern->run);
    put(signature, pattern->counts, (size_t)pattern->rank * sizeof *pattern->counts);
    put(signature, pattern->strides, (size_t)pattern->rank * sizeof *pattern->strides);
  }
}

// Names are there for the waivers.
static tes_bytes_t sign(const tes_trace_t* trace) {
  tes_text_t signature = {.arena = trace->arena};
  PUT_NUMBERS(&signature, (int64_t)trace->regions.count, (int64_t)trace->patterns.count,
              (int64_t)trace->buffers.count, (int64_t)trace->semaphores.count,
              (int64_t)trace->faults.count);
  put_regions(&signature, trace);
  for (size_t i = 0; i < trace->buffers.count; i++) {
    PUT_NUMBERS(&signature, (intptr_t)trace->buffers.items[i].name);
  }
  for (size_t i = 0; i < trace->semaphores.count; i++) {
    const tes_semaphore_t* each = &trace->semaphores.items[i];
    PUT_NUMBERS(&signature, each->kind, each->lane, each->scope, each->arrivals, each->is_meeting,
                each->follows);
  }
  for (size_t i = 0; i < trace->lanes.count; i++) {
    PUT_NUMBERS(&signature, trace->lanes.items[i].end);
  }
  for (size_t i = 0; i < trace->faults.count; i++) {
    const tes_fault_t* fault = &trace->faults.items[i];
    PUT_NUMBERS(&signature, fault->kind, fault->site, fault->buffer, fault->use_site);
  }
  for (size_t i = 0; i < trace->assumptions.count; i++) {
    PUT_NUMBERS(&signature, (intptr_t)trace->assumptions.items[i].name);
  }
  put(&signature, trace->events.items, trace->events.count * sizeof *trace->events.items);
  return (tes_bytes_t){signature.data, signature.size};
}

bool tes_emu_is_repeat(tes_emu_tracer_t* tracer) {
  tes_bytes_t signature = sign(tracer->trace);
  for (size_t i = 0; i < tracer->signatures.count; i++) {
    const tes_bytes_t* known = &tracer->signatures.items[i];
    if (known->size == signature.size && !memcmp(known->data, signature.data, known->size)) {
      return true;
    }
  }
  if (tracer->signatures.count < MAX_SIGNATURES &&
      tracer->signature_bytes + signature.size <= MAX_BYTES) {
    tracer->signature_bytes += signature.size;
    signature.data = tes_arena_copy(tracer->arena, signature.data, signature.size);
    TES_PUSH(tracer->arena, &tracer->signatures, signature);
  }
  return false;
}
