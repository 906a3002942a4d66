// A write's pieces are kept in the order of their places, so two writes are compared in one pass.

#include "src/trace/contents.h"

#include <stdlib.h>

static size_t start_of(const tes_contents_t* contents, size_t write) {
  return write ? contents->ends.items[write - 1] : 0;
}

void tes_contents_add(tes_arena_t* arena, tes_contents_t* contents, tes_piece_t piece) {
  if (contents->pieces.count > start_of(contents, contents->ends.count)) {
    tes_piece_t* last = &contents->pieces.items[contents->pieces.count - 1];
    if (last->first + last->count == piece.first &&
        tes_stamp_after(last->stamp, last->count) == piece.stamp) {
      last->count += piece.count;
      return;
    }
  }
  TES_PUSH(arena, &contents->pieces, piece);
}

static int compare_places(const void* left, const void* right) {
  int64_t a = ((const tes_piece_t*)left)->first;
  int64_t b = ((const tes_piece_t*)right)->first;
  return (a > b) - (a < b);
}

void tes_contents_end_write(tes_arena_t* arena, tes_contents_t* contents) {
  tes_piece_t* pieces = contents->pieces.items;
  size_t start = start_of(contents, contents->ends.count);
  for (size_t i = start + 1; i < contents->pieces.count; i++) {
    if (pieces[i - 1].first <= pieces[i].first) continue;
    qsort(pieces + start, contents->pieces.count - start, sizeof *pieces, compare_places);
    break;
  }
  TES_PUSH(arena, &contents->ends, contents->pieces.count);
}

bool tes_contents_agree(const tes_contents_t* contents, size_t write, size_t other) {
  if (contents->refusal || TES_MAX(write, other) >= contents->ends.count) return false;
  bool have_met = false;
  size_t i = start_of(contents, write);
  size_t j = start_of(contents, other);
  while (i < contents->ends.items[write] && j < contents->ends.items[other]) {
    const tes_piece_t* a = &contents->pieces.items[i];
    const tes_piece_t* b = &contents->pieces.items[j];
    int64_t first = TES_MAX(a->first, b->first);
    int64_t end = TES_MIN(a->first + a->count, b->first + b->count);
    if (first < end && tes_stamp_after(a->stamp, first - a->first) !=
                           tes_stamp_after(b->stamp, first - b->first)) {
      return false;
    }
    have_met |= first < end;
    i += a->first + a->count == end;
    j += b->first + b->count == end;
  }
  return have_met;
}
