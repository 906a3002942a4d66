#include "src/emulator/tracing/shadow.h"

#include <stdbool.h>

enum { PAGE = TES_EMU_PAGE_BYTES, FIRST_MIXED = 1 << 16 };

static uint64_t page_count(uint64_t size) { return (size + PAGE - 1) / PAGE; }

tes_emu_shadow_t tes_emu_shadow_create(tes_arena_t* arena, uint64_t size) {
  return (tes_emu_shadow_t){
      .arena = arena, .size = size, .pages = TES_NEW_ARRAY(arena, uint32_t, page_count(size) + 1)};
}

static tes_emu_mark_t* marks_of(const tes_emu_shadow_t* shadow, uint32_t page) {
  return shadow->mixed.items[page - FIRST_MIXED]->marks;
}

static void make_uniform(tes_emu_shadow_t* shadow, uint32_t* page, tes_emu_mark_t mark) {
  if (*page >= FIRST_MIXED) TES_PUSH(shadow->arena, &shadow->spare, *page);
  *page = mark;
}

static void make_mixed(tes_emu_shadow_t* shadow, uint32_t* page) {
  tes_emu_mark_t mark = (tes_emu_mark_t)*page;
  if (shadow->spare.count) {
    *page = shadow->spare.items[--shadow->spare.count];
  } else {
    *page = FIRST_MIXED + (uint32_t)shadow->mixed.count;
    TES_PUSH(shadow->arena, &shadow->mixed, TES_NEW(shadow->arena, tes_emu_page_t));
  }
  tes_emu_mark_t* marks = marks_of(shadow, *page);
  for (int i = 0; i < PAGE; i++) marks[i] = mark;
}

void tes_emu_shadow_fill(tes_emu_shadow_t* shadow, tes_emu_mark_t mark) {
  for (uint64_t i = 0; i < page_count(shadow->size); i++) {
    make_uniform(shadow, &shadow->pages[i], mark);
  }
}

static bool is_all(const tes_emu_mark_t* marks, tes_emu_mark_t mark) {
  if (marks[0] != mark || marks[PAGE - 1] != mark) return false;
  tes_emu_mark_t differences = 0;
  for (int i = 0; i < PAGE; i++) differences |= marks[i] ^ mark;
  return !differences;
}

void tes_emu_shadow_set(tes_emu_shadow_t* shadow, uint64_t offset, uint64_t size,
                        tes_emu_mark_t mark) {
  for (uint64_t end = offset + size; offset < end; offset = offset / PAGE * PAGE + PAGE) {
    uint32_t* page = &shadow->pages[offset / PAGE];
    if (*page == mark) continue;
    uint64_t count = TES_MIN(end - offset, PAGE - offset % PAGE);
    if (count < PAGE) {
      if (*page < FIRST_MIXED) make_mixed(shadow, page);
      tes_emu_mark_t* marks = marks_of(shadow, *page);
      for (uint64_t i = 0; i < count; i++) marks[offset % PAGE + i] = mark;
      if (!is_all(marks, mark)) continue;
    }
    make_uniform(shadow, page, mark);
  }
}

tes_emu_mark_t tes_emu_shadow_worst(const tes_emu_shadow_t* shadow, uint64_t offset,
                                    uint64_t size) {
  tes_emu_mark_t worst = TES_EMU_GIVEN;
  for (uint64_t end = offset + size; offset < end; offset = offset / PAGE * PAGE + PAGE) {
    uint32_t page = shadow->pages[offset / PAGE];
    if (page < FIRST_MIXED) {
      worst = TES_MAX(worst, (tes_emu_mark_t)page);
      continue;
    }
    const tes_emu_mark_t* marks = marks_of(shadow, page) + offset % PAGE;
    uint64_t count = TES_MIN(end - offset, PAGE - offset % PAGE);
    for (uint64_t i = 0; i < count; i++) worst = TES_MAX(worst, marks[i]);
  }
  return worst;
}

tes_emu_mark_t tes_emu_shadow_run(const tes_emu_shadow_t* shadow, uint64_t offset, uint64_t limit,
                                  uint64_t* out_end) {
  tes_emu_mark_t mark = tes_emu_shadow_worst(shadow, offset, 1);
  while (offset < limit) {
    uint32_t page = shadow->pages[offset / PAGE];
    if (page == mark) {
      offset = offset / PAGE * PAGE + PAGE;
    } else if (page >= FIRST_MIXED && marks_of(shadow, page)[offset % PAGE] == mark) {
      offset++;
    } else {
      break;
    }
  }
  *out_end = TES_MIN(offset, limit);
  return mark;
}
