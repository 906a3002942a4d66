// An output with a part that nothing writes is no finding: ragged kernels leave their padding so,
// and an output may serve only as scratch. But a grid that is too short looks the same, so the
// verdict warns of it.

#include "src/verify/model/describe.h"
#include "src/verify/verification.h"

static bool* find_written_cells(tes_arena_t* arena, const tes_trace_t* trace,
                                const tes_cells_t* cells) {
  bool* is_written = TES_NEW_ARRAY(arena, bool, cells->count + 1);
  bool* is_marked = TES_NEW_ARRAY(arena, bool, trace->regions.count);
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (!tes_event_writes(event) || tes_event_adds(event) || is_marked[event->target]) continue;
    is_marked[event->target] = true;
    tes_span_t spans = cells->of_region[event->target];
    for (uint32_t s = spans.first; s < spans.end; s++) {
      for (uint32_t c = cells->spans[s].first; c < cells->spans[s].end; c++) is_written[c] = true;
    }
  }
  return is_written;
}

static bool has_cell(const tes_cells_t* cells, tes_id_t region, const bool* is_written,
                     bool wanted) {
  for (uint32_t s = cells->of_region[region].first; s < cells->of_region[region].end; s++) {
    for (uint32_t c = cells->spans[s].first; c < cells->spans[s].end; c++) {
      if (is_written[c] == wanted) return true;
    }
  }
  return false;
}

typedef struct {
  tes_verification_t* verification;
  const tes_trace_t* trace;
  tes_arena_t* arena;
  bool is_done;
} survey_t;

static void note_gaps(void* context) {
  survey_t* survey = context;
  tes_verification_t* verification = survey->verification;
  const tes_trace_t* trace = survey->trace;
  tes_arena_t* arena = survey->arena;
  bool* is_wanted = TES_NEW_ARRAY(arena, bool, trace->buffers.count);
  for (size_t i = 0; i < trace->deliveries.count; i++) {
    tes_id_t buffer = tes_region_buffer(trace, trace->deliveries.items[i].region);
    is_wanted[buffer] = !trace->buffers.items[buffer].starts_written;
  }
  tes_cells_t cells;
  if (tes_cells_cut(arena, trace, is_wanted, verification->options.max_steps, &cells)) return;
  const bool* is_written = find_written_cells(arena, trace, &cells);
  tes_map_t noted = {0};  // once for all devices
  for (size_t i = 0; i < trace->deliveries.count; i++) {
    const tes_delivery_t* delivery = &trace->deliveries.items[i];
    tes_id_t id = tes_region_buffer(trace, delivery->region);
    const tes_trace_buffer_t* buffer = &trace->buffers.items[id];
    if (!delivery->has_gap && !has_cell(&cells, delivery->region, is_written, false)) continue;
    tes_describer_t words = {verification->arena, trace};
    tes_loc_t loc = tes_describe_site(words, delivery->site);
    const char* key = tes_verification_key(arena, loc, buffer->name).data;
    if (tes_map_get(&noted, key)) continue;
    bool is_part = has_cell(&cells, delivery->region, is_written, true);
    tes_map_put(arena, &noted, key, verification);
    tes_verify_warn(
        verification, TES_WARNING_UNWRITTEN_OUTPUT, loc,
        tes_format(arena, "%sthe output %s (%s) is never written, and holds garbage",
                   is_part ? "part of " : "", buffer->name, tes_describe_home(words, id)));
  }
  survey->is_done = true;
}

void tes_verification_note_gaps(tes_verification_t* verification, const tes_trace_t* trace) {
  if (verification->omissions.count) return;  // what is left out may fill them
  survey_t survey = {verification, trace, .arena = tes_arena_create_metered(&verification->meter)};
  tes_arena_attempt(survey.arena, note_gaps, &survey);
  tes_arena_destroy(survey.arena);
  if (survey.is_done) return;
  tes_verify_warn(verification, TES_WARNING_UNWRITTEN_OUTPUT, TES_NOWHERE,
                  "the outputs are cut too finely to tell whether all of them is written; raise "
                  "--max-memory or --max-steps");
}
