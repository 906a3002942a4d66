#include "src/machine/core/shadow.h"

#include <stdlib.h>

#include "src/base/status.h"

#define PAGE_ELEMENTS 8192

typedef struct tes_shadow_page_t {
  tes_poison_t* cells;  // NULL while every element is `fill`
  tes_poison_t fill;
  int unclean;  // elements
} page_t;

static int64_t page_count(const tes_shadow_t* shadow) {
  return (shadow->elements + PAGE_ELEMENTS - 1) / PAGE_ELEMENTS;
}

static int page_size(const tes_shadow_t* shadow, const page_t* page) {
  return (int)TES_MIN(PAGE_ELEMENTS, shadow->elements - (page - shadow->pages) * PAGE_ELEMENTS);
}

static void set_unclean(tes_shadow_t* shadow, page_t* page, int unclean) {
  shadow->unclean_pages += (unclean > 0) - (page->unclean > 0);
  page->unclean = unclean;
}

static void make_uniform(tes_shadow_t* shadow, page_t* page, tes_poison_t poison) {
  if (page->cells) *shadow->allocated -= page_size(shadow, page) * (int64_t)sizeof(tes_poison_t);
  free(page->cells);
  page->cells = NULL;
  page->fill = poison;
  set_unclean(shadow, page, poison ? page_size(shadow, page) : 0);
}

void tes_shadow_reset(tes_shadow_t* shadow, tes_poison_t poison) {
  if (shadow->pages) {
    for (int64_t i = 0; i < page_count(shadow); i++) make_uniform(shadow, &shadow->pages[i], 0);
    *shadow->allocated -= page_count(shadow) * (int64_t)sizeof(page_t);
  }
  free(shadow->pages);
  shadow->pages = NULL;
  shadow->fill = poison;
}

static bool make_pages(tes_shadow_t* shadow) {
  if (shadow->pages) return true;
  shadow->pages = calloc((size_t)page_count(shadow), sizeof(page_t));
  if (!shadow->pages) return false;
  *shadow->allocated += page_count(shadow) * (int64_t)sizeof(page_t);
  for (int64_t i = 0; shadow->fill && i < page_count(shadow); i++) {
    make_uniform(shadow, &shadow->pages[i], shadow->fill);
  }
  return true;
}

static bool make_cells(tes_shadow_t* shadow, page_t* page) {
  if (page->cells) return true;
  int size = page_size(shadow, page);
  page->cells = malloc((size_t)size * sizeof(tes_poison_t));
  if (!page->cells) return false;
  *shadow->allocated += size * (int64_t)sizeof(tes_poison_t);
  for (int i = 0; i < size; i++) page->cells[i] = page->fill;
  return true;
}

// Takes the elements from `poison` or, if that is NULL, makes them all `fill`.
static bool write_in_page(tes_shadow_t* shadow, page_t* page, int at, int count,
                          const tes_word_t* poison, tes_poison_t fill) {
  if (!poison && !page->cells && page->fill == fill) return true;
  if (!poison && count == page_size(shadow, page)) {
    make_uniform(shadow, page, fill);
    return true;
  }
  if (!make_cells(shadow, page)) return false;
  tes_poison_t* cells = page->cells + at;
  int unclean = page->unclean;
  for (int i = 0; i < count; i++) {
    tes_poison_t value = poison ? (tes_poison_t)poison[i].u : fill;
    unclean += (value != 0) - (cells[i] != 0);
    cells[i] = value;
  }
  set_unclean(shadow, page, unclean);
  if (unclean == 0) make_uniform(shadow, page, 0);
  return true;
}

static bool is_uniform(const tes_word_t* poison, int count) {
  uint32_t differences = 0;
  for (int i = 1; i < count; i++) differences |= poison[i].u ^ poison[0].u;
  return differences == 0;
}

static bool write_pages(tes_shadow_t* shadow, int64_t at, int64_t count, const tes_word_t* poison,
                        tes_poison_t fill) {
  if (count > 0 && !make_pages(shadow)) return false;
  for (int64_t done = 0; done < count;) {
    int offset = (int)((at + done) % PAGE_ELEMENTS);
    int length = (int)TES_MIN(count - done, PAGE_ELEMENTS - offset);
    const tes_word_t* part = poison ? poison + done : NULL;
    if (part && is_uniform(part, length)) {
      fill = (tes_poison_t)part->u;
      part = NULL;
    }
    page_t* page = &shadow->pages[(at + done) / PAGE_ELEMENTS];
    if (!write_in_page(shadow, page, offset, length, part, fill)) return false;
    done += length;
  }
  return true;
}

bool tes_shadow_write(tes_shadow_t* shadow, int64_t at, int64_t count, const tes_word_t* poison) {
  return write_pages(shadow, at, count, poison, 0);
}

bool tes_shadow_fill(tes_shadow_t* shadow, int64_t at, int64_t count, tes_poison_t poison) {
  if (count == shadow->elements) tes_shadow_reset(shadow, poison);
  if (!shadow->pages && shadow->fill == poison) return true;
  return write_pages(shadow, at, count, NULL, poison);
}

TES_VECTORIZED static tes_poison_t merge_cells(tes_word_t* restrict poison,
                                               const tes_poison_t* cells, int count) {
  tes_poison_t worst = 0;
  for (int i = 0; i < count; i++) {
    poison[i].u = TES_MAX(poison[i].u, cells[i]);
    worst = TES_MAX(worst, cells[i]);
  }
  return worst;
}

TES_VECTORIZED static tes_poison_t merge_fill(tes_word_t* poison, tes_poison_t fill,
                                              int64_t count) {
  for (int64_t i = 0; fill && i < count; i++) poison[i].u = TES_MAX(poison[i].u, fill);
  return fill;
}

tes_poison_t tes_shadow_merge(const tes_shadow_t* shadow, int64_t at, int64_t count,
                              tes_word_t* poison) {
  if (!shadow->pages) return merge_fill(poison, shadow->fill, count);
  tes_poison_t worst = 0;
  for (int64_t done = 0; done < count;) {
    int offset = (int)((at + done) % PAGE_ELEMENTS);
    int length = (int)TES_MIN(count - done, PAGE_ELEMENTS - offset);
    const page_t* page = &shadow->pages[(at + done) / PAGE_ELEMENTS];
    tes_poison_t own = page->cells ? merge_cells(poison + done, page->cells + offset, length)
                                   : merge_fill(poison + done, page->fill, length);
    worst = TES_MAX(worst, own);
    done += length;
  }
  return worst;
}

int64_t tes_shadow_stretch(const tes_shadow_t* shadow, int64_t at, tes_poison_t* out_poison) {
  *out_poison = shadow->fill;
  for (int64_t first = at; shadow->pages && at < shadow->elements;) {
    const page_t* page = &shadow->pages[at / PAGE_ELEMENTS];
    tes_poison_t poison = page->cells ? page->cells[at % PAGE_ELEMENTS] : page->fill;
    if (at == first) *out_poison = poison;
    if (poison != *out_poison) return at;
    at = page->cells ? at + 1 : (at / PAGE_ELEMENTS + 1) * PAGE_ELEMENTS;
  }
  return shadow->elements;
}

int64_t tes_shadow_find(const tes_shadow_t* shadow, int64_t at, int64_t end, tes_poison_t skipped,
                        tes_poison_t* out_poison) {
  while (at < end) {
    const page_t* page = shadow->pages ? &shadow->pages[at / PAGE_ELEMENTS] : NULL;
    *out_poison = !page ? shadow->fill : page->cells ? page->cells[at % PAGE_ELEMENTS] : page->fill;
    if (*out_poison && *out_poison != TES_UNWRITTEN && *out_poison != skipped) return at;
    if (!page) break;
    at = page->cells ? at + 1 : (at / PAGE_ELEMENTS + 1) * PAGE_ELEMENTS;
  }
  return -1;
}
