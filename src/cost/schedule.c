#include "src/cost/schedule.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DUMP_BYTES ((size_t)2 << 30)

// Each file is called STAMP-NAME-NUMBER-PASS.txt.
#define ANALYSIS "schedule-analysis_final_bundles.txt"
#define BUNDLES "packed-bundles-post-ra.txt"
#define ADDRESSES "post-delay-converter.txt"

#define OFFSET ", offset = "

// The text of a bundle, which may take several lines.
typedef struct {
  const char* start;
  const char* end;
} bundle_t;

typedef TES_VEC(bundle_t) bundles_t;

const char* tes_line_key(tes_arena_t* arena, const tes_loc_t* loc) {
  return loc->file && loc->line ? tes_format(arena, "%s:%d", tes_path_base(loc->file), loc->line)
                                : "";
}

// Just past the next `needle` before `end`, or NULL.
static const char* after(const char* text, const char* end, const char* needle) {
  const char* found = text ? memmem(text, (size_t)(end - text), needle, strlen(needle)) : NULL;
  return found ? found + strlen(needle) : NULL;
}

bool tes_next_place(tes_arena_t* arena, const char** text, const char* end, tes_loc_t* out_loc) {
  for (const char* at = *text; (at = after(at, end, "\":"));) {
    const char* open = memrchr(*text, '"', (size_t)(at - 2 - *text));
    if (!open || !isdigit((unsigned char)*at)) continue;
    char* rest = NULL;
    *out_loc = (tes_loc_t){tes_arena_copy(arena, open + 1, (size_t)(at - 3 - open)),
                           .line = (int)strtol(at, &rest, 10)};
    if (*rest == ':') out_loc->column = (int)strtol(rest + 1, &rest, 10);
    *text = TES_MIN((const char*)rest, end);
    return true;
  }
  return false;
}

// --- Bundles -------------------------------------------------------------------------------------

// A bundle starts a line as "  0x1d LB: > {", where the label and the marks of depth are optional.
static bool starts_bundle(const char* line, size_t number) {
  line += strspn(line, " ");
  char* rest = NULL;
  if (*line != '0' || strtoull(line, &rest, 0) != number) return false;
  rest += strspn(rest, " ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return *rest == ':' && rest[1 + strspn(rest + 1, " >")] == '{';
}

static bundles_t split_bundles(tes_arena_t* arena, tes_bytes_t text) {
  bundles_t bundles = {0};
  const char* end = text.data + text.size;
  for (const char* line = text.data; line; line = after(line, end, "\n")) {
    if (!starts_bundle(line, bundles.count)) continue;
    if (bundles.count > 0) bundles.items[bundles.count - 1].end = line;
    TES_PUSH(arena, &bundles, (bundle_t){line, end});
  }
  return bundles;
}

// The instructions `op`, whose address holds `mark` if that is given.
static int64_t count_ops(bundle_t bundle, const char* op, const char* mark) {
  int64_t count = 0;
  for (const char* at = bundle.start; (at = after(at, bundle.end, op));) {
    const char* operand_end = after(at, bundle.end, "]");
    count += !mark || (operand_end && after(at, operand_end, mark));
  }
  return count;
}

static int outer_first(const void* left, const void* right) {
  const tes_bundle_span_t* a = left;
  const tes_bundle_span_t* b = right;
  if (a->first != b->first) return a->first < b->first ? -1 : 1;
  return a->end != b->end ? (a->end > b->end ? -1 : 1) : (int)a->kind - (int)b->kind;
}

static void find_spans(tes_arena_t* arena, bundles_t bundles, tes_schedule_t* schedule) {
  int64_t count = (int64_t)bundles.count;
  TES_PUSH(arena, &schedule->spans, (tes_bundle_span_t){TES_SPAN_KERNEL, .end = count});
  for (int64_t at = 0; at < count; at++) {
    bundle_t bundle = bundles.items[at];
    const char* jump = after(bundle.start, bundle.end, "= sbr.rel ");
    const char* number = after(jump, bundle.end, "target bundleno = ");
    if (!number) continue;
    int64_t to = TES_MIN(TES_MAX(strtoll(number, NULL, 10), 0), count);
    tes_bundle_span_t span = to <= at
                                 ? (tes_bundle_span_t){TES_SPAN_LOOP, .first = to, .end = at + 1}
                                 : (tes_bundle_span_t){TES_SPAN_ARM, .first = at + 1, .end = to};
    (void)tes_next_place(arena, &jump, number, &span.loc);
    if (span.first < span.end) TES_PUSH(arena, &schedule->spans, span);
  }
  tes_bundle_span_t* spans = schedule->spans.items;
  qsort(spans, schedule->spans.count, sizeof *spans, outer_first);
  for (int i = 1; i < (int)schedule->spans.count; i++) {
    int parent = i - 1;
    while (spans[parent].end <= spans[i].first) parent = spans[parent].parent;
    spans[i].parent = parent;
    // A jump may land among the few bundles that follow its loop's own.
    spans[i].end = TES_MIN(spans[i].end, spans[parent].end);
  }
}

static void add_lines(tes_arena_t* arena, bundle_t bundle, tes_bundle_span_t* span,
                      tes_map_t* seen) {
  tes_arena_t* scratch = tes_arena_create();
  tes_loc_t loc;
  for (const char* at = bundle.start; tes_next_place(scratch, &at, bundle.end, &loc);) {
    const char* key = tes_line_key(scratch, &loc);
    if (tes_map_get(seen, key)) continue;
    TES_PUSH(arena, &span->lines, tes_arena_strdup(arena, key));
    tes_map_put(arena, seen, span->lines.items[span->lines.count - 1], span);
  }
  tes_arena_destroy(scratch);
}

static void fill_spans(tes_arena_t* arena, bundles_t bundles, tes_schedule_t* schedule) {
  tes_bundle_span_t* spans = schedule->spans.items;
  tes_map_t* seen = TES_NEW_ARRAY(arena, tes_map_t, schedule->spans.count);
  int inner = 0;
  for (int64_t at = 0, next = 1; at < (int64_t)bundles.count; at++) {
    while (spans[inner].end <= at) inner = spans[inner].parent;
    while (next < (int64_t)schedule->spans.count && spans[next].first == at) inner = (int)next++;
    bundle_t bundle = bundles.items[at];
    spans[inner].spills += count_ops(bundle, "= vst", "_spill");
    spans[inner].fills += count_ops(bundle, "= vld", "_spill");
    spans[inner].products += count_ops(bundle, "= vmatmul", NULL);
    int owner = inner;
    while (spans[owner].kind == TES_SPAN_ARM && !spans[owner].loc.file) owner = spans[owner].parent;
    add_lines(arena, bundle, &spans[owner], &seen[owner]);
  }
  for (size_t i = schedule->spans.count - 1; i > 0; i--) {
    spans[spans[i].parent].spills += spans[i].spills;
    spans[spans[i].parent].fills += spans[i].fills;
    spans[spans[i].parent].products += spans[i].products;
  }
}

// "inlined_call_operand.hbm [shape: bf16[8,2048,128], index: 2, ..."
static tes_words_t find_shapes(tes_arena_t* arena, tes_bytes_t text) {
  tes_words_t shapes = {0};
  const char* end = text.data + text.size;
  for (const char* at = text.data;
       (at = after(after(after(at, end, "inlined_call_operand"), end, "[shape: "), end, "["));) {
    TES_PUSH(arena, &shapes, tes_arena_copy(arena, at, strspn(at, "0123456789,")));
  }
  return shapes;
}

// The end of the last buffer, spills included: "space=vmem, size = 0x40000, offset = 0x80000".
static int64_t find_vmem_bytes(tes_bytes_t text) {
  int64_t most = 0;
  const char* end = text.data + text.size;
  for (const char* at = text.data; (at = after(at, end, "space=vmem, size = "));) {
    char* rest = NULL;
    int64_t size = strtoll(at, &rest, 0);
    if (tes_starts_with(rest, OFFSET)) {
      most = TES_MAX(most, size + strtoll(rest + strlen(OFFSET), NULL, 0));
    }
  }
  return most;
}

// --- Files ---------------------------------------------------------------------------------------

// STAMP-NAME, if the file is of that pass.
static const char* stem_of(tes_arena_t* arena, const char* file, const char* pass) {
  if (!tes_ends_with(file, tes_format(arena, "-%s", pass))) return NULL;
  size_t end = strlen(file) - strlen(pass) - 1;
  size_t start = end;
  while (start > 0 && isdigit((unsigned char)file[start - 1])) start--;
  return start < end && start > 1 && file[start - 1] == '-' ? tes_arena_copy(arena, file, start - 1)
                                                            : NULL;
}

typedef struct {
  tes_diag_t* diag;
  const char* folder;
  tes_words_t files;
} dump_t;

static tes_status_t read_pass(const dump_t* dump, const char* stem, const char* pass,
                              tes_bytes_t* out_text) {
  tes_arena_t* arena = dump->diag->arena;
  for (size_t i = 0; i < dump->files.count; i++) {
    const char* own = stem_of(arena, dump->files.items[i], pass);
    if (!own || !tes_streq(own, stem)) continue;
    const char* path = tes_path_join(arena, dump->folder, dump->files.items[i]);
    return tes_file_read(dump->diag, path, MAX_DUMP_BYTES, out_text);
  }
  return tes_fail(dump->diag, TES_INCONCLUSIVE, TES_NOWHERE, "the TPU compiler dumped no %s for %s",
                  pass, stem);
}

static tes_status_t read_schedule(const dump_t* dump, const char* stem,
                                  tes_schedule_t* out_schedule) {
  tes_arena_t* arena = dump->diag->arena;
  tes_bytes_t text;
  TES_TRY(read_pass(dump, stem, ADDRESSES, &text));
  bool has_addresses = strstr(text.data, OFFSET) != NULL;
  const char* name = stem + strspn(stem, "0123456789");
  *out_schedule = (tes_schedule_t){name + (*name == '-'), .vmem_bytes = find_vmem_bytes(text)};
  TES_TRY(read_pass(dump, stem, BUNDLES, &text));
  bundles_t bundles = split_bundles(arena, text);
  if (bundles.count == 0 || !has_addresses) {
    return tes_fail(dump->diag, TES_INCONCLUSIVE, TES_NOWHERE,
                    "the TPU compiler's schedule of %s is in a form that Tessera does not know",
                    out_schedule->name);
  }
  out_schedule->shapes = find_shapes(arena, text);
  find_spans(arena, bundles, out_schedule);
  fill_spans(arena, bundles, out_schedule);
  return TES_OK;
}

static int by_name(const void* left, const void* right) {
  return strcmp(*(const char* const*)left, *(const char* const*)right);
}

tes_status_t tes_schedules_read(tes_diag_t* diag, const char* folder,
                                tes_schedules_t* out_schedules) {
  *out_schedules = (tes_schedules_t){0};
  dump_t dump = {diag, .folder = folder};
  TES_TRY(tes_directory_list(diag, folder, &dump.files));
  if (dump.files.count > 1) {
    qsort((void*)dump.files.items, dump.files.count, sizeof(char*), by_name);
  }
  for (size_t i = 0; i < dump.files.count; i++) {
    const char* stem = stem_of(diag->arena, dump.files.items[i], ANALYSIS);
    // The whole program, TLP, mentions every custom call too.
    if (!stem || tes_ends_with(stem, "-TLP") || strstr(stem, "<late")) continue;
    tes_bytes_t analysis;
    TES_TRY(read_pass(&dump, stem, ANALYSIS, &analysis));
    if (!strstr(analysis.data, "tpu_custom_call")) continue;
    tes_schedule_t schedule;
    TES_TRY(read_schedule(&dump, stem, &schedule));
    TES_PUSH(diag->arena, out_schedules, schedule);
  }
  return TES_OK;
}
