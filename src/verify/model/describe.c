// Turns ids back into the user's names, indices and lines.

#include "src/verify/model/describe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Python calls code that was generated "<string>".
static bool is_in_a_file(const tes_loc_t* frame) {
  return frame->file && !tes_streq(frame->file, "<string>");
}

static bool is_users(const tes_loc_t* frame) {
  return is_in_a_file(frame) && !strstr(frame->file, "/jax/_src/") &&
         !tes_starts_with(frame->file, "jax/_src/");
}

static bool is_same_place(const tes_loc_t* a, const tes_loc_t* b) {
  return a->file && a->line == b->line && a->column == b->column && tes_streq(a->file, b->file);
}

static const char* copy_string(tes_arena_t* arena, const char* string) {
  return string ? tes_arena_strdup(arena, string) : NULL;
}

tes_loc_t tes_describe_site(tes_describer_t describer, tes_id_t site) {
  const tes_loc_t* innermost = &describer.trace->sites.items[site];
  bool has_users_frame = false;
  for (const tes_loc_t* frame = innermost; frame; frame = frame->caller) {
    has_users_frame |= is_users(frame);
  }
  tes_loc_t head = {0};
  tes_loc_t* last = &head;
  for (const tes_loc_t* frame = innermost; frame; frame = frame->caller) {
    bool is_shown = has_users_frame ? is_users(frame) : is_in_a_file(frame);
    if (!is_shown || is_same_place(last, frame)) continue;
    tes_loc_t* copy = TES_NEW(describer.arena, tes_loc_t);
    *copy = (tes_loc_t){copy_string(describer.arena, frame->file),     frame->line, frame->column,
                        copy_string(describer.arena, frame->function), NULL,        NULL};
    last->caller = copy;
    last = copy;
  }
  tes_loc_t shown = head.caller ? *head.caller : TES_NOWHERE;
  shown.purpose = copy_string(describer.arena, innermost->purpose);
  return shown;
}

const char* tes_describe_lane(tes_describer_t describer, tes_id_t lane) {
  if (lane >= describer.trace->lanes.count) return "the program";
  return tes_arena_strdup(describer.arena, describer.trace->lanes.items[lane].name);
}

static const char* with_index(tes_arena_t* arena, const char* outer, tes_loop_index_t index) {
  return tes_format(arena, "%s%s%s %s%" PRId64, outer ? outer : "", outer ? ", " : "",
                    index.name ? index.name : "step", index.name ? "= " : "", index.value);
}

tes_iteration_words_t tes_describe_step(tes_describer_t describer, tes_id_t step) {
  if (!step) return (tes_iteration_words_t){0};
  tes_arena_t* arena = describer.arena;
  const tes_loop_step_t* loop = &describer.trace->steps.items[step];
  tes_iteration_words_t words = tes_describe_step(describer, loop->outer);
  tes_loop_index_t counter = {copy_string(arena, loop->name), loop->index};
  tes_loop_index_t index = loop->variable
                               ? (tes_loop_index_t){copy_string(arena, loop->variable), loop->value}
                               : counter;
  if (!loop->has_no_counter) words.counts = with_index(arena, words.counts, counter);
  words.text = with_index(arena, words.text, index);
  TES_PUSH(arena, &words.indices, index);
  return words;
}

int64_t tes_region_bits(const tes_trace_t* trace, tes_id_t region) {
  const tes_region_t* pattern = &trace->patterns.items[trace->regions.items[region].pattern];
  int64_t bits = pattern->run;
  for (int d = 0; d < pattern->rank; d++) bits *= pattern->counts[d];
  return bits;
}

// The indices between the region's first and last element. Returns how many elements that is.
static int64_t find_bounds(const tes_trace_t* trace, tes_id_t region, const tes_shape_t* shape,
                           int64_t* out_low, int64_t* out_high) {
  int64_t last = tes_trace_region_end(trace, region) - 1;
  int64_t bits = TES_MAX(tes_dtype_bits(shape->dtype), 1);
  int64_t first = trace->regions.items[region].offset / bits;
  int64_t elements = 1;
  last /= bits;
  for (int d = shape->rank - 1; d >= 0; d--) {
    int64_t size = TES_MAX(shape->dims[d], 1);
    bool wraps = last % size < first % size;
    out_low[d] = wraps ? 0 : first % size;
    out_high[d] = wraps ? size : last % size + 1;
    elements *= out_high[d] - out_low[d];
    first /= size;
    last /= size;
  }
  return elements;
}

const char* tes_describe_region(tes_describer_t describer, tes_id_t region) {
  if (!region) return "memory out of bounds";
  const tes_trace_t* trace = describer.trace;
  const tes_trace_buffer_t* buffer = &trace->buffers.items[trace->regions.items[region].buffer];
  const tes_shape_t* shape = &buffer->shape;
  int64_t low[TES_MAX_RANK] = {0};
  int64_t high[TES_MAX_RANK] = {0};
  bool is_exact = find_bounds(trace, region, shape, low, high) * tes_dtype_bits(shape->dtype) ==
                  tes_region_bits(describer.trace, region);
  int rank = shape->rank;
  while (rank > 0 && high[rank - 1] - low[rank - 1] == shape->dims[rank - 1]) rank--;
  tes_text_t text = {.arena = describer.arena};
  tes_text_printf(&text, "%s%s", is_exact ? "" : "part of ", buffer->name);
  for (int d = 0; d < rank; d++) {
    tes_text_puts(&text, d ? ", " : "[");
    if (high[d] - low[d] == 1) {
      tes_text_printf(&text, "%" PRId64, low[d]);
    } else if (high[d] - low[d] == shape->dims[d]) {
      tes_text_puts(&text, ":");
    } else {
      tes_text_printf(&text, "%" PRId64 ":%" PRId64, low[d], high[d]);
    }
  }
  if (rank) tes_text_puts(&text, "]");
  return tes_text_string(&text);
}

const char* tes_describe_home(tes_describer_t describer, tes_id_t buffer) {
  const tes_trace_buffer_t* found = &describer.trace->buffers.items[buffer];
  if (!found->owner) return tes_arena_strdup(describer.arena, found->space);
  return tes_format(describer.arena, "%s of %s", found->space, found->owner);
}

const char* tes_describe_semaphore(tes_describer_t describer, tes_id_t semaphore, tes_id_t lane) {
  const tes_semaphore_t* found = &describer.trace->semaphores.items[semaphore];
  if (found->lane == lane || found->kind == TES_SEMAPHORE_MBARRIER) {
    return tes_arena_strdup(describer.arena, found->name);
  }
  return tes_format(describer.arena, "%s of %s", found->name,
                    tes_describe_lane(describer, found->lane));
}

const char* tes_describe_amount(tes_describer_t describer, tes_id_t semaphore, int64_t amount) {
  bool counts_bytes = describer.trace->semaphores.items[semaphore].kind == TES_SEMAPHORE_DMA;
  return tes_format(describer.arena, "%" PRId64 "%s", amount,
                    !counts_bytes ? ""
                    : amount == 1 ? " byte"
                                  : " bytes");
}

static const char* transfer_name(const tes_trace_t* trace, const tes_event_t* event) {
  if (tes_event_indirect(event) & TES_INDIRECT_GATHER) return "gather";
  if (tes_event_indirect(event) & TES_INDIRECT_SCATTER) return "scatter";
  if (event->kind == TES_EVENT_ASYNC_READ) return "wgmma";
  if (event->kind == TES_EVENT_ASYNC_COPY) {
    return event->queue == TES_QUEUE_COPY ? "cp.async" : "TMA store";
  }
  if (event->kind != TES_EVENT_DMA) return NULL;
  bool is_tma = trace->semaphores.items[event->semaphore].kind == TES_SEMAPHORE_MBARRIER;
  if (is_tma && event->amount == 1) return "copy";  // no TMA load is that small
  return is_tma ? "TMA load" : "DMA";
}

const char* tes_describe_actor(tes_describer_t describer, const tes_event_t* event) {
  const char* lane = tes_describe_lane(describer, event->lane);
  const char* transfer = transfer_name(describer.trace, event);
  return transfer ? tes_format(describer.arena, "a %s from %s", transfer, lane) : lane;
}

static const char* describe_transfer(tes_describer_t describer, const tes_event_t* event) {
  tes_text_t text = {.arena = describer.arena};
  tes_text_printf(&text, "starts a %s", transfer_name(describer.trace, event));
  unsigned indirect = tes_event_indirect(event);
  // The emulator leaves out an array that nothing writes.
  bool has_source = event->source || !describer.trace->lanes.items[event->lane].is_warp;
  if (has_source && (!indirect || (indirect & TES_INDIRECT_ROWS))) {
    tes_text_printf(&text, " from %s", tes_describe_region(describer, event->source));
  } else if (event->source) {
    tes_text_printf(&text, " by the indices in %s", tes_describe_region(describer, event->source));
  }
  if (event->target) {
    tes_text_printf(&text, " %s %s", tes_event_adds(event) ? "that adds to" : "to",
                    tes_describe_region(describer, event->target));
  }
  if (event->kind == TES_EVENT_DMA) {
    tes_text_printf(&text, ", on %s",
                    tes_describe_semaphore(describer, event->semaphore, event->lane));
  }
  return tes_text_string(&text);
}

static const char* describe_synchronization(tes_describer_t describer, const tes_event_t* event) {
  tes_arena_t* arena = describer.arena;
  const char* semaphore = tes_describe_semaphore(describer, event->semaphore, event->lane);
  const char* amount = tes_describe_amount(describer, event->semaphore, event->amount);
  const tes_semaphore_t* found = &describer.trace->semaphores.items[event->semaphore];
  if (found->members || found->is_meeting) {
    return tes_format(arena, "%s at %s", event->kind == TES_EVENT_ARRIVE ? "arrives" : "waits",
                      semaphore);
  }
  switch (event->kind) {
    case TES_EVENT_SIGNAL:
      return tes_format(arena, "signals %s on %s", amount, semaphore);
    case TES_EVENT_WAIT:
      return tes_format(arena, "waits for %s on %s", amount, semaphore);
    case TES_EVENT_EXPECT:
      return tes_format(arena, "%s %" PRId64 " bytes on %s",
                        event->amount > 0 ? "expects" : "completes", (int64_t)llabs(event->amount),
                        semaphore);
    case TES_EVENT_PHASE_WAIT:
      return tes_format(arena, "waits on %s with parity %s", semaphore, amount);
    default:
      return event->amount
                 ? tes_format(arena, "arrives on %s, expecting %s bytes", semaphore, amount)
                 : tes_format(arena, "arrives on %s", semaphore);
  }
}

const char* tes_describe_event(tes_describer_t describer, const tes_event_t* event) {
  tes_arena_t* arena = describer.arena;
  switch (event->kind) {
    case TES_EVENT_LOAD:
      return tes_format(arena, "reads %s", tes_describe_region(describer, event->source));
    case TES_EVENT_STORE:
      if (event->adds && describer.trace->lanes.items[event->lane].is_warp) {
        return tes_format(arena, "atomically accesses %s",
                          tes_describe_region(describer, event->target));
      }
      return tes_format(arena, "%s %s", event->adds ? "adds to" : "writes",
                        tes_describe_region(describer, event->target));
    case TES_EVENT_DISCARD:
      return tes_format(arena, "%s %s", event->frees ? "frees" : "discards",
                        tes_describe_region(describer, event->target));
    case TES_EVENT_DMA:
    case TES_EVENT_ASYNC_READ:
    case TES_EVENT_ASYNC_COPY:
      return describe_transfer(describer, event);
    case TES_EVENT_ENTER:
      return "enters the kernel";
    case TES_EVENT_EXIT:
      return "leaves the kernel";
    case TES_EVENT_SCOPE_END:
      return "ends a scope";
    case TES_EVENT_COMMIT:
      return "commits a group";
    case TES_EVENT_GROUP_WAIT:
      if (event->semaphore) {
        return tes_format(arena, "waits for %s",
                          describer.trace->semaphores.items[event->semaphore].name);
      }
      return tes_format(arena, "waits for all but its newest %" PRId64 " %s", event->amount,
                        event->queue == TES_QUEUE_WGMMA ? "wgmma groups" : "TMA stores");
    default:
      return describe_synchronization(describer, event);
  }
}
