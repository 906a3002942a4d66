// Asks the writer for traces with more and more reads set aside; see waived_poison.h.

#include "src/verify/waived_poison.h"

#include "src/verify/explain/explain.h"

enum { MAX_TRACES = 100 };

typedef TES_VEC(const char*) names_t;

// Reads are told apart as waivers tell them apart: by kind, buffer, lines and functions.
typedef struct {
  tes_verification_t* verification;
  const tes_verify_input_t* input;
  tes_arena_t* arena;
  tes_findings_t* findings;
  tes_map_t set_aside;  // by the name of a read
  tes_map_t offered;    // by the name of a read, and the lines of its use
  const char* alone;    // the one read that this trace follows, or NULL
  int traces;
} search_t;

static const char* with_lines(tes_arena_t* arena, const char* head, const tes_loc_t* loc) {
  tes_text_t text = {.arena = arena};
  tes_text_puts(&text, head);
  for (; loc; loc = loc->caller) {
    tes_text_printf(&text, "\n%s:%d %s", loc->file ? loc->file : "", loc->line,
                    loc->function ? loc->function : "");
  }
  return tes_text_string(&text);
}

static const char* name_read(tes_arena_t* arena, tes_verdict_t kind, const tes_loc_t* loc,
                             const char* buffer) {
  return with_lines(arena, tes_format(arena, "%d %s", (int)kind, buffer), loc);
}

// The waiver that covers a read wherever it is used, or NULL.
static const tes_waiver_t* find_whole_waiver(const search_t* search, tes_verdict_t kind,
                                             const tes_loc_t* loc, const char* buffer) {
  const tes_waivers_t* waivers = &search->verification->waivers;
  for (size_t i = 0; i < waivers->count; i++) {
    if (tes_waiver_covers(&waivers->items[i], kind, loc, buffer)) return &waivers->items[i];
  }
  return NULL;
}

// A waiver that has not been needed yet must first meet its read, or it would count as unused.
static bool is_set_aside(void* context, tes_verdict_t kind, const tes_loc_t* loc,
                         const char* buffer) {
  const search_t* search = context;
  tes_arena_t* scratch = tes_arena_create();
  const char* name = name_read(scratch, kind, loc, buffer);
  const tes_waiver_t* waiver = find_whole_waiver(search, kind, loc, buffer);
  bool is_aside = search->alone
                      ? !tes_streq(name, search->alone)
                      : tes_map_get(&search->set_aside, name) || (waiver && waiver->is_used);
  tes_arena_destroy(scratch);
  return is_aside;
}

static void give_up(search_t* search, const char* reason) {
  TES_PUSH(search->arena, search->findings,
           tes_explain_inconclusive(search->verification->arena, TES_NOWHERE, reason));
}

static const char* buffer_of(const tes_trace_t* trace, const tes_fault_t* fault) {
  return fault->buffer ? trace->buffers.items[fault->buffer].name : "";
}

static const char* name_fault(const search_t* search, const tes_trace_t* trace,
                              const tes_fault_t* fault) {
  return name_read(search->arena, fault->kind, &trace->sites.items[fault->site],
                   buffer_of(trace, fault));
}

static bool is_new(search_t* search, const tes_trace_t* trace, const tes_fault_t* fault) {
  const char* key = with_lines(search->arena, name_fault(search, trace, fault),
                               &trace->sites.items[fault->use_site]);
  if (tes_map_get(&search->offered, key)) return false;
  tes_map_put(search->arena, &search->offered, key, search);
  return true;
}

// Gives NULL, after a finding, unless the trace saw everything.
static const tes_trace_t* trace_again(search_t* search, tes_arena_t* arena) {
  if (++search->traces > MAX_TRACES) {
    give_up(search, "the waived reads did not settle in 100 traces; waive them by buffer");
    return NULL;
  }
  tes_trace_t* trace = tes_trace_create(arena);
  trace->is_set_aside = is_set_aside;
  trace->set_aside_context = search;
  bool is_whole = search->input->trace_poison(search->input->context, trace);
  trace->is_set_aside = NULL;
  if (!is_whole) {
    give_up(search, "the trace that looks behind the waived reads did not run to its end");
    return NULL;
  }
  tes_verification_narrow(search->verification, trace);
  tes_describer_t words = {search->verification->arena, trace};
  for (size_t i = 0; i < trace->faults.count; i++) {
    const tes_fault_t* fault = &trace->faults.items[i];
    is_whole &= fault->kind != TES_VERDICT_INCONCLUSIVE;
    if (!fault->loop_race && !is_new(search, trace, fault)) continue;
    tes_finding_t finding = tes_explain_fault(words, fault);
    if (!tes_waivers_apply(&search->verification->waivers, &finding)) {
      TES_PUSH(search->arena, search->findings, finding);
    }
  }
  return is_whole ? trace : NULL;
}

// Sets aside the reads that the trace shows to be waived, and tells whether there was a new one.
// Those that are waived only at some use go into `out_partly`.
static bool set_aside_waived(search_t* search, const tes_trace_t* trace, names_t* out_partly) {
  const tes_waivers_t* waivers = &search->verification->waivers;
  bool has_new = false;
  for (size_t i = 0; i < trace->faults.count; i++) {
    const tes_fault_t* fault = &trace->faults.items[i];
    if (!fault->use_site) continue;
    const char* buffer = buffer_of(trace, fault);
    bool is_whole =
        find_whole_waiver(search, fault->kind, &trace->sites.items[fault->site], buffer);
    bool is_waived = is_whole;
    for (size_t w = 0; w < waivers->count; w++) {
      is_waived |= tes_waiver_covers(&waivers->items[w], fault->kind,
                                     &trace->sites.items[fault->use_site], buffer);
    }
    const char* name = is_waived ? name_fault(search, trace, fault) : NULL;
    if (!name || tes_map_get(&search->set_aside, name)) continue;
    tes_map_put(search->arena, &search->set_aside, name, search);
    if (!is_whole) TES_PUSH(search->arena, out_partly, name);
    has_new = true;
  }
  return has_new;
}

// A read that is waived at only one of its uses may be hidden by another read at a use where it is
// not. So each gets a trace in which it is the only poison.
static bool follow_each_alone(search_t* search, names_t reads) {
  bool is_whole = true;
  for (size_t i = 0; i < reads.count && is_whole; i++) {
    tes_arena_t* arena = tes_arena_create();
    search->alone = reads.items[i];
    is_whole = trace_again(search, arena) != NULL;
    tes_arena_destroy(arena);
  }
  search->alone = NULL;
  return is_whole;
}

const tes_trace_t* tes_waived_poison_look_behind(tes_verification_t* verification,
                                                 const tes_verify_input_t* input,
                                                 const tes_trace_t* trace, tes_arena_t* arena,
                                                 tes_findings_t* findings) {
  search_t search = {verification, input, arena, .findings = findings};
  for (names_t partly = {0}; input->trace_poison && set_aside_waived(&search, trace, &partly);
       partly.count = 0) {
    const tes_trace_t* next =
        follow_each_alone(&search, partly) ? trace_again(&search, arena) : NULL;
    if (!next) break;
    trace = next;
  }
  return trace;
}
