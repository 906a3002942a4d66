// Writes the full model.
//
// Each thread is a process, and each action one indivisible step of it; or two, if another thread
// could begin something while it holds its cells. One more process ends the transfers, in any
// order. A last one waits until nothing can move, and asserts that the run has ended well. The
// other faults are assertions too: on a cell's users for a race, and on a flag in ended[] for an
// ordering. promela_prelude.pml defines what the steps call.

#include "src/verify/engines/promela.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "src/verify/model/buckets.h"
#include "src/verify/model/describe.h"
#include "src/verify/promela_prelude.h"

// SPIN refuses a d_step of about 2,000 statements, and each call of an inline is several.
enum { MAX_D_STEP_STATEMENTS = 100, LONGEST_NAME = 40, LONGEST_COMMENT = 200 };

typedef struct {
  const tes_problem_t* problem;
  const tes_model_t* model;
  tes_describer_t words;
  int64_t max_steps;
  tes_buckets_t orderings;  // by later action
  const char** counters;    // their names, once used
  uint32_t* flag_of;        // by point; one more than its index in ended[]
  TES_VEC(tes_point_t) flags;
  uint32_t* sole_user;          // by buffer: one more than the only thread to use it, or UINT32_MAX
  TES_VEC(uint32_t) transfers;  // actions
  TES_VEC(const char*) step;    // the statements of the step being written
  int64_t depth;
  tes_text_t body;
} writer_t;

#define SAY(writer, ...) tes_format((writer)->words.arena, __VA_ARGS__)
#define DO(writer, ...) TES_PUSH((writer)->words.arena, &(writer)->step, SAY(writer, __VA_ARGS__))

// Text from the user cannot end the comment, start another, or splice lines. The engine runs SPIN
// with no preprocessor, and SPIN itself counts the braces in a comment, so its copy has none.
static void comment(const writer_t* writer, tes_text_t* out, const char* indent, const char* text) {
  if (writer->max_steps) {
    tes_text_puts(out, "\n");
    return;
  }
  tes_text_printf(out, "%s/* ", indent);
  for (size_t i = 0; text[i] && i < LONGEST_COMMENT; i++) {
    bool is_plain = text[i] >= ' ' && text[i] <= '~' && text[i] != '\\';
    tes_text_append(out, is_plain ? &text[i] : ".", 1);
    bool may_pair = strchr("*/?", text[i]) && text[i + 1] && strchr("*/?", text[i + 1]);
    if (may_pair) tes_text_puts(out, " ");
  }
  tes_text_puts(out, " */\n");
}

// The numbered prefix keeps any name clear of keywords and of other names.
static const char* identifier(const writer_t* writer, char prefix, uint32_t number,
                              const char* name) {
  tes_text_t text = {.arena = writer->words.arena};
  tes_text_printf(&text, "%c%" PRIu32 "_", prefix, number);
  for (size_t i = 0; name[i] && i < LONGEST_NAME; i++) {
    bool is_kept = name[i] > 0 && isalnum((unsigned char)name[i]);
    if (is_kept || (name[i + 1] && text.data[text.size - 1] != '_')) {
      tes_text_append(&text, is_kept ? &name[i] : "_", 1);
    }
  }
  return text.data;
}

static const char* counter(const writer_t* writer, tes_id_t id) {
  if (!writer->counters[id]) {
    tes_id_t semaphore = writer->model->counters.items[id].semaphore;
    const char* name = semaphore ? writer->words.trace->semaphores.items[semaphore].name : "count";
    writer->counters[id] = identifier(writer, 's', id, name);
  }
  return writer->counters[id];
}

static void add(writer_t* writer, tes_id_t id, int64_t amount) {
  if (!id || !amount) return;
  const char* name = counter(writer, id);
  DO(writer, "%s = %s %c %" PRId64, name, name, amount < 0 ? '-' : '+', imaxabs(amount));
}

static void on_cells(writer_t* writer, const char* inline_name, tes_id_t region, const char* more) {
  const tes_cells_t* cells = &writer->problem->cells;
  for (uint32_t s = cells->of_region[region].first; s < cells->of_region[region].end; s++) {
    DO(writer, "%s(%" PRIu32 ", %" PRIu32 "%s)", inline_name, cells->spans[s].first,
       cells->spans[s].end - 1, more);
  }
}

// Writes the statements gathered so far as one indivisible step.
static void flush_step(writer_t* writer, const char* indent, const char* lead) {
  size_t count = writer->step.count;
  bool is_long = count > MAX_D_STEP_STATEMENTS;
  tes_text_printf(&writer->body, "%s%s%sd_step { ", indent, lead, is_long ? "atomic { " : "");
  for (size_t i = 0; i < count; i++) {
    const char* separator =
        i % MAX_D_STEP_STATEMENTS ? "; " : SAY(writer, " };\n%sd_step { ", indent);
    tes_text_printf(&writer->body, "%s%s", i ? separator : "", writer->step.items[i]);
  }
  tes_text_printf(&writer->body, " }%s%s\n", is_long ? " }" : "", *lead ? "" : ";");
  writer->depth += 2 + (int64_t)count / MAX_D_STEP_STATEMENTS;
  writer->step.count = 0;
}

static void print_step(writer_t* writer, const char* what, uint32_t action) {
  DO(writer, "printf(\"%s %" PRIu32 "\\n\")", what, action);
  if (writer->max_steps) DO(writer, "steps++; assert(steps < %" PRId64 ")", writer->max_steps);
}

static void reach(writer_t* writer, tes_point_t point) {
  if (writer->flag_of[point]) DO(writer, "ended[%" PRIu32 "] = true", writer->flag_of[point] - 1);
}

static void begin_action(writer_t* writer, uint32_t index) {
  const tes_action_t* action = &writer->model->actions.items[index];
  if (tes_action_blocks(action)) {
    DO(writer, "%s >= %" PRId32, counter(writer, action->counter), action->amount);
  }
  print_step(writer, "begin", index);
  for (uint32_t i = writer->orderings.starts[index]; i < writer->orderings.starts[index + 1]; i++) {
    tes_point_t earlier = writer->model->orderings.items[writer->orderings.items[i]].earlier;
    DO(writer, "assert(ended[%" PRIu32 "])", writer->flag_of[earlier] - 1);
  }
  if (!action->read_waived) on_cells(writer, "begin_read", action->read, "");
  if (!action->write_waived && !action->discards) {
    on_cells(writer, action->adds ? "begin_add" : "begin_write", action->write, "");
  }
  if (!action->may_read_unwritten) on_cells(writer, "require_written", action->read, "");
  if (!action->adds) {
    on_cells(writer, "set_written", action->write, action->discards ? ", false" : ", true");
  } else if (!action->may_add_to_unwritten) {
    on_cells(writer, "require_addend", action->write, "");
  }
}

static void end_action(writer_t* writer, uint32_t index) {
  const tes_action_t* action = &writer->model->actions.items[index];
  if (!action->read_waived && !action->send) on_cells(writer, "end_read", action->read, "");
  if (!action->write_waived && !action->discards) {
    on_cells(writer, action->adds ? "end_add" : "end_write", action->write, "");
  }
  if (action->read || action->write) print_step(writer, "end", index);
  reach(writer, tes_end_point(index));
}

static void describe_action(writer_t* writer, uint32_t index, const char* indent) {
  const tes_event_t* event = tes_action_event(writer->model, index);
  tes_loc_t loc = tes_describe_site(writer->words, event->site);
  const char* line = tes_diag_source_line(writer->problem->diag, loc.file, loc.line);
  const char* step = tes_describe_step(writer->words, event->step).text;
  if (!step) step = "";
  if (line) {
    const char* base = strrchr(loc.file, '/');
    comment(
        writer, &writer->body, indent,
        SAY(writer, "%s:%d: %s", base ? base + 1 : loc.file, loc.line, line + strspn(line, " \t")));
  }
  comment(writer, &writer->body, indent,
          SAY(writer, "%s%s%s", step, *step ? ": " : "", tes_describe_event(writer->words, event)));
}

static bool has_cells(const writer_t* writer, tes_id_t region) {
  tes_span_t spans = writer->problem->cells.of_region[region];
  return spans.first < spans.end;
}

// Whether any other action could tell that this one has run.
static bool matters(const writer_t* writer, uint32_t index) {
  const tes_action_t* action = &writer->model->actions.items[index];
  return action->counter || has_cells(writer, action->read) || has_cells(writer, action->write) ||
         writer->flag_of[tes_end_point(index)] ||
         writer->orderings.starts[index] < writer->orderings.starts[index + 1];
}

static void write_action(writer_t* writer, uint32_t index) {
  const tes_action_t* action = &writer->model->actions.items[index];
  begin_action(writer, index);
  if (action->kind == TES_ACTION_ASYNC) {
    add(writer, action->send, action->send_amount - 1);
    add(writer, action->counter, action->amount - 1);
    DO(writer, "transfer[%zu] = %s", writer->transfers.count, action->send ? "reading" : "writing");
    TES_PUSH(writer->words.arena, &writer->transfers, index);
  } else {
    // Another thread can begin something during this access only if it uses the buffer too.
    tes_id_t buffer =
        tes_region_buffer(writer->words.trace, action->read ? action->read : action->write);
    if (buffer && writer->sole_user[buffer] != action->thread + 1) flush_step(writer, "  ", "");
    end_action(writer, index);
    if (action->kind == TES_ACTION_SIGNAL) add(writer, action->counter, action->amount);
    if (action->kind == TES_ACTION_WAIT) add(writer, action->counter, -(int64_t)action->amount);
  }
  flush_step(writer, "  ", "");
}

static void write_thread(writer_t* writer, uint32_t number) {
  const tes_thread_t* thread = &writer->model->threads.items[number];
  const char* lane = tes_describe_lane(writer->words, thread->lane);
  const char* name = thread->is_lane ? lane : SAY(writer, "hardware of %s", lane);
  tes_text_printf(&writer->body, "\nactive proctype %s() {\n",
                  identifier(writer, 'p', number, name));
  uint32_t described = TES_UNREACHED;
  for (uint32_t index = thread->first_action; index < thread->end_action; index++) {
    if (!matters(writer, index)) continue;
    if (writer->model->actions.items[index].event != described) {
      describe_action(writer, index, "  ");
    }
    described = writer->model->actions.items[index].event;
    write_action(writer, index);
  }
  tes_text_puts(&writer->body, "  running--\n}\n");
}

static void write_transfers(writer_t* writer) {
  if (!writer->transfers.count) return;
  tes_text_puts(&writer->body, "\nactive proctype transfers() {\nend:\n  do\n");
  for (size_t i = 0; i < writer->transfers.count; i++) {
    uint32_t index = writer->transfers.items[i];
    const tes_action_t* action = &writer->model->actions.items[index];
    describe_action(writer, index, "  ");
    if (action->send) {
      DO(writer, "transfer[%zu] == reading; transfer[%zu] = writing", i, i);
      print_step(writer, "read", index);
      if (!action->read_waived) on_cells(writer, "end_read", action->read, "");
      reach(writer, tes_read_point(writer->model, index));
      add(writer, action->send, 1);
      flush_step(writer, "  ", ":: ");
    }
    DO(writer, "transfer[%zu] == writing; transfer[%zu] = 0", i, i);
    end_action(writer, index);
    add(writer, action->counter, 1);
    flush_step(writer, "  ", ":: ");
  }
  tes_text_puts(&writer->body, "  od\n}\n");
}

static void write_ending(writer_t* writer) {
  tes_text_puts(&writer->body,
                "\n/* Once nothing can move: no deadlock, and no leftover. */\n"
                "active proctype ending() {\n  timeout;\n  assert(running == 0);\n");
  for (tes_id_t id = 1; id < writer->model->counters.count; id++) {
    if (!writer->counters[id] || !writer->model->counters.items[id].must_drain) continue;
    tes_text_printf(&writer->body, "  assert(%s == 0);\n", writer->counters[id]);
    writer->depth++;
  }
  tes_text_puts(&writer->body, "}\n");
}

// Returns the bytes that they take.
static int64_t declare_counters(const writer_t* writer, tes_text_t* out) {
  int64_t bytes = 0;
  for (tes_id_t id = 1; id < writer->model->counters.count; id++) {
    if (!writer->counters[id]) continue;
    const tes_counter_t* found = &writer->model->counters.items[id];
    tes_text_printf(out, "int %s;", writer->counters[id]);
    const char* what = "orders launches, in-order DMAs or groups";
    if (found->semaphore) {
      what = tes_describe_semaphore(writer->words, found->semaphore, UINT32_MAX);
    }
    if (found->unit > 1) {
      what = SAY(writer, "%s, in units of %s", what,
                 tes_describe_amount(writer->words, found->semaphore, found->unit));
    }
    comment(writer, out, "  ", what);
    bytes += 4;
  }
  return bytes;
}

static void declare_cells(const writer_t* writer, tes_text_t* out) {
  const tes_cells_t* cells = &writer->problem->cells;
  const tes_trace_t* trace = writer->words.trace;
  uint32_t count = TES_MAX(cells->count, 1);
  tes_text_t written = {.arena = writer->words.arena};
  tes_text_puts(out, "\n");
  for (tes_id_t b = 1; b < trace->buffers.count; b++) {
    tes_span_t span = cells->of_buffer[b];
    if (span.first == span.end) continue;
    comment(writer, out, "",
            SAY(writer, "cells %" PRIu32 " to %" PRIu32 ": %s (%s)", span.first, span.end - 1,
                trace->buffers.items[b].name, tes_describe_home(writer->words, b)));
    for (uint32_t c = span.first; c < span.end; c++) {
      tes_text_printf(&written, "%s%d", c ? ", " : "", trace->buffers.items[b].starts_written);
    }
  }
  tes_text_printf(out, "short users[%" PRIu32 "];\nbyte written[%" PRIu32 "] = { %s };\n\n", count,
                  count, cells->count ? written.data : "0");
}

static void plan(writer_t* writer) {
  const tes_model_t* model = writer->model;
  tes_arena_t* arena = writer->words.arena;
  writer->orderings = TES_BUCKETS(arena, model->orderings, later, model->actions.count);
  writer->counters = TES_NEW_ARRAY(arena, const char*, model->counters.count);
  writer->flag_of = TES_NEW_ARRAY(arena, uint32_t, 2 * model->actions.count + 1);
  for (size_t i = 0; i < model->orderings.count; i++) {
    tes_point_t point = model->orderings.items[i].earlier;
    if (writer->flag_of[point]) continue;
    TES_PUSH(arena, &writer->flags, point);
    writer->flag_of[point] = (uint32_t)writer->flags.count;
  }
  writer->sole_user = TES_NEW_ARRAY(arena, uint32_t, model->trace->buffers.count);
  for (size_t i = 0; i < 2 * model->actions.count; i++) {
    const tes_action_t* action = &model->actions.items[i / 2];
    uint32_t* sole_user =
        &writer->sole_user[tes_region_buffer(model->trace, i % 2 ? action->write : action->read)];
    *sole_user = !*sole_user || *sole_user == action->thread + 1 ? action->thread + 1 : UINT32_MAX;
  }
}

tes_promela_t tes_promela_write(const tes_problem_t* problem, int64_t max_steps) {
  const tes_model_t* model = problem->model;
  writer_t writer = {
      problem, model, {problem->arena, model->trace}, max_steps, .body = {.arena = problem->arena}};
  plan(&writer);
  for (uint32_t t = 0; t < model->threads.count; t++) write_thread(&writer, t);
  write_transfers(&writer);
  write_ending(&writer);

  tes_promela_t promela = {.processes = (int64_t)model->threads.count + 2,
                           .flags = writer.flags.items};
  promela.depth = writer.depth + 4 * promela.processes + 16;
  tes_text_t out = {.arena = problem->arena};
  comment(&writer, &out, "",
          SAY(&writer, "Every schedule of %s. To check it:", problem->options->name));
  tes_text_printf(
      &out,
      "/*   spin -a FILE && cc -O2 -DSAFETY -DVECTORSZ=65000 -o pan pan.c && ./pan -m%" PRId64
      " */\n\n",
      promela.depth);
  promela.state_bytes = declare_counters(&writer, &out) + 3 * (int64_t)problem->cells.count +
                        (int64_t)(writer.transfers.count + writer.flags.count) +
                        16 * promela.processes + 64;
  declare_cells(&writer, &out);
  tes_text_puts(&out, tes_promela_prelude[0].data);
  tes_text_printf(&out, "mtype transfer[%zu];\nbool ended[%zu];",
                  TES_MAX(writer.transfers.count, 1), TES_MAX(writer.flags.count, 1));
  comment(&writer, &out, "  ", "what must have ended before something else begins");
  tes_text_printf(&out, "short running = %zu;\n%s", model->threads.count,
                  max_steps ? "hidden int steps;\n" : "");
  tes_text_puts(&out, tes_text_string(&writer.body));
  promela.text = out.data;
  return promela;
}
