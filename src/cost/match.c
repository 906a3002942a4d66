#include "src/cost/match.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  tes_arena_t* arena;
  const tes_bundle_span_t* spans;
  const tes_profile_t* profile;
  tes_map_t* lines;  // by body: a set of tes_line_key, with those of inner bodies
  int* uses;         // by body: how many spans have it so far
  int* bodies;       // by span
} matcher_t;

static void add_lines(tes_arena_t* arena, const tes_profile_body_t* body, tes_map_t* lines) {
  for (size_t i = 0; i < body->places.count; i++) {
    tes_map_put(arena, lines, tes_line_key(arena, body->places.items[i]), lines);
  }
}

static int count_among(tes_words_t words, const tes_map_t* set) {
  int count = 0;
  for (size_t i = 0; i < words.count; i++) count += tes_map_get(set, words.items[i]) != NULL;
  return count;
}

int tes_match_score(tes_arena_t* arena, const tes_schedule_t* schedule,
                    const tes_profile_t* profile) {
  const tes_kernel_t* kernel = profile->kernel;
  tes_map_t lines = {0};
  for (size_t i = 0; i < profile->bodies.count; i++) {
    add_lines(arena, &profile->bodies.items[i], &lines);
  }
  tes_map_t shapes = {0};
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
    const tes_shape_t* shape = &kernel->arguments[i].shape;
    tes_text_t text = {.arena = arena};
    for (int d = 0; d < shape->rank; d++) {
      tes_text_printf(&text, "%s%" PRId64, d ? "," : "", shape->dims[d]);
    }
    tes_map_put(arena, &shapes, tes_text_string(&text), &shapes);
  }
  size_t stem = strcspn(schedule->name, ".");
  int score = count_among(schedule->shapes, &shapes) +
              tes_streq(kernel->name, tes_arena_copy(arena, schedule->name, stem));
  for (size_t i = 0; i < schedule->spans.count; i++) {
    score += count_among(schedule->spans.items[i].lines, &lines);
  }
  return score;
}

static int votes(const matcher_t* m, int span, int body) {
  return count_among(m->spans[span].lines, &m->lines[body]);
}

static bool is_around(const matcher_t* m, int outer, int inner) {
  while (inner > outer) inner = m->profile->bodies.items[inner].parent;
  return inner == outer;
}

// The best is the innermost body that holds most of the span's lines, since a span also holds what
// was hoisted or unrolled into it. Copies of one piece of source are taken in their order.
static bool is_better(const matcher_t* m, int span, int body, int best) {
  if (best == TES_NO_BODY) return true;
  int lead = votes(m, span, body) - votes(m, span, best);
  return lead != 0 ? lead > 0 : is_around(m, best, body) || m->uses[body] < m->uses[best];
}

static int match_arm(const matcher_t* m, int span) {
  const char* line = tes_line_key(m->arena, &m->spans[span].loc);
  int best = TES_NO_BODY;
  for (int i = 0; *line && i < (int)m->profile->bodies.count; i++) {
    const tes_profile_body_t* body = &m->profile->bodies.items[i];
    if (body->kind != TES_BODY_OF_ARM || body->places.count == 0) continue;
    if (tes_streq(tes_line_key(m->arena, body->loc), line) && is_better(m, span, i, best)) best = i;
  }
  return best;
}

// A loop must lie around the body of `inner`, a loop within it that has been matched; or 0. The
// compiler's loop over the cores of a kernel of ours matches the kernel's own body, and is no loop
// of the source. Its loop over a grid of Pallas's is one.
static int match_loop(const matcher_t* m, int span, int inner) {
  int best = m->profile->kernel->imported ? TES_NO_BODY : 0;
  for (int i = 0; i < (int)m->profile->bodies.count; i++) {
    if (m->profile->bodies.items[i].kind != TES_BODY_OF_LOOP) continue;
    bool is_possible =
        inner ? i != m->bodies[inner] && is_around(m, i, m->bodies[inner]) : votes(m, span, i) > 0;
    if (is_possible && is_better(m, span, i, best)) best = i;
  }
  return best == 0 ? TES_NO_BODY : best;
}

// Inner spans go first, since their lines say most. Gives the longest loop among the span and those
// within it that has a body, or 0.
static int match(matcher_t* m, int span, int count) {
  const tes_bundle_span_t* spans = m->spans;
  int inner = 0;
  for (int i = span + 1; i < count && spans[i].first < spans[span].end; i++) {
    int loop = spans[i].parent == span ? match(m, i, count) : 0;
    if (loop &&
        (!inner || spans[loop].end - spans[loop].first > spans[inner].end - spans[inner].first)) {
      inner = loop;
    }
  }
  if (span == 0) return 0;
  bool is_loop = spans[span].kind == TES_SPAN_LOOP;
  int body = m->bodies[span] = is_loop ? match_loop(m, span, inner) : match_arm(m, span);
  if (body == TES_NO_BODY) return inner;
  m->uses[body]++;
  return is_loop ? span : inner;
}

const int* tes_match_spans(tes_arena_t* arena, const tes_schedule_t* schedule,
                           const tes_profile_t* profile) {
  size_t count = profile->bodies.count;
  matcher_t m = {arena,
                 schedule->spans.items,
                 profile,
                 TES_NEW_ARRAY(arena, tes_map_t, count),
                 TES_NEW_ARRAY(arena, int, count),
                 TES_NEW_ARRAY(arena, int, schedule->spans.count)};
  const tes_profile_body_t* bodies = profile->bodies.items;
  for (int i = 0; i < (int)count; i++) {
    for (int outer = i; outer > 0; outer = bodies[outer].parent) {
      add_lines(arena, &bodies[i], &m.lines[outer]);
    }
    add_lines(arena, &bodies[i], &m.lines[0]);
  }
  (void)match(&m, 0, (int)schedule->spans.count);
  return m.bodies;
}
