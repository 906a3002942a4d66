#include "src/driver/execution/ptx_launch.h"
#include "src/ptx/packing.h"

// Adds a run that begins at `start`. What lies between it and the last one gets the mark `gap`.
// If a byte is shared by elements, or an element by bytes, the greater mark counts.
static void append(tes_arena_t* arena, tes_marks_t* marks, int64_t gap, int64_t start,
                   tes_mark_run_t run) {
  while (marks->count) {
    tes_mark_run_t* last = &marks->items[marks->count - 1];
    if (last->end <= start || last->mark >= run.mark) break;
    last->end = start;
    if (last->end > (marks->count > 1 ? last[-1].end : 0)) break;
    marks->count--;
  }
  int64_t end = marks->count ? marks->items[marks->count - 1].end : 0;
  if (end < start) TES_PUSH(arena, marks, (tes_mark_run_t){start, gap});
  if (end < run.end && start < run.end) TES_PUSH(arena, marks, run);
}

static tes_emu_flaw_t* flaw_of_mark(tes_ptx_task_t* task, const tes_ptx_array_t* array,
                                    int64_t mark) {
  tes_emu_flaw_t* flaw = TES_NEW(task->diag.arena, tes_emu_flaw_t);
  size_t index = 0;
  while (index < task->marks.count && task->marks.items[index] != mark) index++;
  if (index == task->marks.count) TES_PUSH(task->diag.arena, &task->marks, mark);
  flaw->tag = (int64_t)index + 1;
  flaw->kind = mark < TES_MARK_UNWRITTEN ? TES_EMU_UNKNOWN
               : mark < TES_MARK_USED    ? TES_EMU_UNWRITTEN
                                         : TES_EMU_POISONED;
  flaw->loc = task->step->loc;
  flaw->text = flaw->kind == TES_EMU_UNWRITTEN
                   ? array->name
                   : tes_machine_mark_origin(task->run->machine, mark, &flaw->loc);
  return flaw;
}

tes_emu_flaws_t tes_ptx_flaws_before(tes_ptx_task_t* task, const tes_ptx_array_t* array) {
  tes_arena_t* arena = task->diag.arena;
  tes_machine_buffer_t* buffer = tes_ptx_operand(task, array);
  tes_marks_t by_element = {0};
  if (buffer) {
    by_element = tes_machine_buffer_marks(task->run->machine, buffer, 0, &task->step->loc, arena);
  } else {
    TES_PUSH(arena, &by_element,
             (tes_mark_run_t){tes_shape_elements(&array->shape), TES_MARK_UNWRITTEN});
  }
  int bits = tes_packed_bits(array->shape.dtype);
  tes_marks_t by_byte = {0};
  for (size_t i = 0; i < by_element.count; i++) {
    tes_mark_run_t run = by_element.items[i];
    int64_t start = i ? by_element.items[i - 1].end : 0;
    append(arena, &by_byte, 0, start * bits / 8,
           (tes_mark_run_t){(run.end * bits + 7) / 8, run.mark});
  }
  tes_emu_flaws_t flaws = {0};
  tes_map_t known = {0};
  for (size_t i = 0; i < by_byte.count; i++) {
    tes_mark_run_t run = by_byte.items[i];
    if (!run.mark) continue;
    tes_map_value_t* flaw = tes_map_insert(arena, &known, &run.mark, sizeof run.mark);
    if (!flaw->pointer) flaw->pointer = flaw_of_mark(task, array, run.mark);
    uint64_t start = i ? (uint64_t)by_byte.items[i - 1].end : 0;
    TES_PUSH(arena, &flaws, (tes_emu_flawed_run_t){start, (uint64_t)run.end, flaw->pointer});
  }
  return flaws;
}

static const char* copy_text(tes_arena_t* arena, const char* text) {
  return text ? tes_arena_strdup(arena, text) : NULL;
}

tes_loc_t* tes_ptx_loc_copy(tes_arena_t* arena, const tes_loc_t* loc) {
  if (!loc) return NULL;
  tes_loc_t* copy = tes_arena_copy(arena, loc, sizeof *loc);
  copy->file = copy_text(arena, loc->file);
  copy->function = copy_text(arena, loc->function);
  copy->purpose = copy_text(arena, loc->purpose);
  copy->caller = tes_ptx_loc_copy(arena, loc->caller);
  return copy;
}

tes_emu_flaws_t tes_ptx_flaws_copy(tes_arena_t* arena, tes_emu_flaws_t flaws) {
  tes_emu_flaws_t copies = {0};
  tes_map_t copied = {0};
  for (size_t i = 0; i < flaws.count; i++) {
    tes_emu_flawed_run_t run = flaws.items[i];
    tes_emu_flaw_t* flaw = tes_map_get_by_address(&copied, run.flaw);
    if (!flaw) {
      flaw = tes_arena_copy(arena, run.flaw, sizeof *flaw);
      flaw->loc = *tes_ptx_loc_copy(arena, &run.flaw->loc);
      flaw->text = copy_text(arena, run.flaw->text);
      tes_map_put_by_address(arena, &copied, run.flaw, flaw);
    }
    run.flaw = flaw;
    TES_PUSH(arena, &copies, run);
  }
  return copies;
}

// Which values are known is the caller's to say, as the tracer computes none.
static int64_t mark_of_flaw(const tes_ptx_task_t* task, const tes_emu_flaw_t* flaw, int64_t sound) {
  if (flaw->kind == TES_EMU_UNKNOWN) return sound;
  if (flaw->kind == TES_EMU_UNWRITTEN) return TES_MARK_UNWRITTEN;
  int64_t given = flaw->tag ? task->marks.items[flaw->tag - 1] : 0;
  if (given >= TES_MARK_USED) return given;
  return tes_machine_unwritten_read_mark(task->run->machine, &flaw->loc, flaw->text);
}

tes_status_t tes_ptx_flaws_apply(tes_ptx_task_t* task, const tes_ptx_array_t* array,
                                 tes_emu_flaws_t flaws, int64_t sound) {
  tes_arena_t* arena = task->diag.arena;
  int bits = tes_packed_bits(array->shape.dtype);
  int64_t elements = tes_shape_elements(&array->shape);
  tes_marks_t marks = {0};
  tes_map_t known = {0};
  for (size_t i = 0; i < flaws.count; i++) {
    tes_emu_flawed_run_t run = flaws.items[i];
    tes_map_value_t* mark = tes_map_insert(arena, &known, (const void*)&run.flaw, sizeof(void*));
    if (!mark->integer) mark->integer = mark_of_flaw(task, run.flaw, sound);
    int64_t end = TES_MIN(((int64_t)run.end * 8 + bits - 1) / bits, elements);
    append(arena, &marks, sound, (int64_t)run.start * 8 / bits,
           (tes_mark_run_t){end, mark->integer});
  }
  append(arena, &marks, sound, elements, (tes_mark_run_t){elements, sound});
  return tes_machine_buffer_set_marks(task->run->machine, tes_ptx_result(task, array), 0, marks,
                                      &task->step->loc);
}
