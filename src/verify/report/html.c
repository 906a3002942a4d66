// The report as one page with no script: each finding, and its schedule drawn a lane a column.

#include <string.h>

#include "src/base/file.h"
#include "src/verify/report/report.h"
#include "src/verify/timeline_style.h"

enum { BOX_WIDTH = 270, BOX_HEIGHT = 64, COLUMN = 350, ROW = 78, TOP = 44, MARGIN = 40 };

typedef struct {
  int number;
  const char* name;
} column_t;

typedef TES_VEC(column_t) columns_t;

// Everything that came from the user goes through here.
static const char* escape(tes_arena_t* arena, const char* text) {
  tes_text_t out = {.arena = arena};
  for (; text && *text; text++) {
    if (strchr("<>&\"'", *text)) {
      tes_text_printf(&out, "&#%d;", *text);
    } else {
      tes_text_append(&out, text, 1);
    }
  }
  return tes_text_string(&out);
}

static void write_message(const tes_verification_t* verification, tes_message_t message,
                          tes_text_t* out) {
  tes_text_t text = {.arena = out->arena};
  tes_diag_render_message(verification->diag, &message, &text);
  tes_text_printf(out, "<pre>%s</pre>\n", escape(out->arena, text.data));
}

static void add_column(tes_arena_t* arena, columns_t* columns, column_t column) {
  for (size_t i = 0; i < columns->count; i++) {
    if (columns->items[i].number == column.number) return;
  }
  TES_PUSH(arena, columns, column);
  size_t at = columns->count - 1;
  for (; at > 0 && columns->items[at - 1].number > column.number; at--) {
    columns->items[at] = columns->items[at - 1];
  }
  columns->items[at] = column;
}

static int left_of(const columns_t* columns, int lane) {
  int index = 0;
  while ((size_t)index < columns->count && columns->items[index].number != lane) index++;
  return MARGIN + index * COLUMN;
}

static int middle_of(int row) { return TOP + row * ROW + BOX_HEIGHT / 2; }

// To the wait that it lets pass, or else to the line of the lane that it is sent to.
static void draw_arrow(const tes_finding_t* finding, const columns_t* columns, int row,
                       tes_text_t* out) {
  const tes_moment_t* moment = &finding->schedule.items[row];
  bool is_awaited = moment->awaited_by >= 0;
  if (!is_awaited && !moment->target_lane && !moment->is_transfer) return;
  int lane = moment->target_lane ? moment->target_number : moment->lane_number;
  if (is_awaited) lane = finding->schedule.items[moment->awaited_by].lane_number;
  int from = left_of(columns, moment->lane_number);
  int to = left_of(columns, lane);
  int start = to > from ? from + BOX_WIDTH : from;
  int end = to < from ? to + BOX_WIDTH : to;
  int end_y = is_awaited ? middle_of(moment->awaited_by) : middle_of(row) + BOX_HEIGHT / 3;
  if (!is_awaited && to != from) end = to + BOX_WIDTH / 2;
  int start_pull = to > from ? MARGIN : -MARGIN;
  int end_pull = to < from ? MARGIN : -MARGIN;
  tes_text_printf(out, "<path class=\"%s\" d=\"M%d %d C%d %d %d %d %d %d\"/>\n",
                  moment->is_transfer ? "dma" : "signal", start, middle_of(row), start + start_pull,
                  middle_of(row), end + end_pull, end_y, end, end_y);
}

static void draw_moment(const tes_verification_t* verification, const tes_moment_t* moment, int x,
                        int row, tes_text_t* out) {
  tes_arena_t* arena = out->arena;
  const char* source = tes_diag_source_line(verification->diag, moment->loc.file, moment->loc.line);
  tes_text_printf(out,
                  "<foreignObject x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\">"
                  "<div class=\"event%s\" title=\"%s\">%s<div class=\"where\">",
                  x, TOP + row * ROW, BOX_WIDTH, BOX_HEIGHT, moment->is_culprit ? " culprit" : "",
                  escape(arena, source), escape(arena, moment->action));
  if (moment->loc.file) {
    tes_text_printf(
        out, "%s:%d ",
        escape(arena, tes_path_tail(moment->loc.file, verification->diag->source_names)),
        moment->loc.line);
  }
  tes_text_printf(out, "%s</div></div></foreignObject>\n", escape(arena, moment->step.text));
}

static void draw_timeline(const tes_verification_t* verification, const tes_finding_t* finding,
                          tes_text_t* out) {
  int rows = (int)finding->schedule.count;
  columns_t columns = {0};
  for (int row = 0; row < rows; row++) {
    const tes_moment_t* moment = &finding->schedule.items[row];
    add_column(out->arena, &columns, (column_t){moment->lane_number, moment->lane});
    if (!moment->target_lane) continue;
    add_column(out->arena, &columns, (column_t){moment->target_number, moment->target_lane});
  }
  int height = TOP + rows * ROW;
  tes_text_printf(out, "<figure><svg width=\"%d\" height=\"%d\">\n", (int)columns.count * COLUMN,
                  height);
  for (size_t i = 0; i < columns.count; i++) {
    int x = left_of(&columns, columns.items[i].number);
    tes_text_printf(out,
                    "<foreignObject x=\"%d\" y=\"0\" width=\"%d\" height=\"26\">"
                    "<div class=\"head\">%s</div></foreignObject>\n"
                    "<path class=\"lane\" d=\"M%d 28 V%d\"/>\n",
                    x, BOX_WIDTH, escape(out->arena, columns.items[i].name), x + BOX_WIDTH / 2,
                    height);
  }
  for (int row = 0; row < rows; row++) draw_arrow(finding, &columns, row, out);
  for (int row = 0; row < rows; row++) {
    const tes_moment_t* moment = &finding->schedule.items[row];
    draw_moment(verification, moment, left_of(&columns, moment->lane_number), row, out);
  }
  tes_text_puts(out,
                "</svg><figcaption>Time runs down. Solid arrows are DMAs, dashed ones signals; red "
                "boxes are at fault.</figcaption></figure>\n");
}

static void write_finding(const tes_verification_t* verification, const tes_finding_t* finding,
                          tes_text_t* out) {
  tes_text_printf(out, "<h2>%s</h2>\n", escape(out->arena, finding->places.items[0].text));
  for (size_t i = 0; i < finding->places.count; i++) {
    const tes_place_t* place = &finding->places.items[i];
    tes_severity_t severity = i ? TES_SEVERITY_NOTE : TES_SEVERITY_ERROR;
    write_message(verification, (tes_message_t){severity, place->loc, place->text, place->label},
                  out);
  }
  for (size_t i = 0; i < finding->notes.count; i++) {
    tes_text_printf(out, "<p>Note: %s.</p>\n", escape(out->arena, finding->notes.items[i]));
  }
  if (finding->input) {
    tes_text_printf(out, "<p>Found with the input set %s.</p>\n",
                    escape(out->arena, finding->input));
  }
  if (finding->schedule.count) draw_timeline(verification, finding, out);
}

static void write_head(const tes_verification_t* verification, tes_text_t* out) {
  tes_text_printf(out,
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" "
                  "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                  "<title>%s: %s</title>\n<style>\n%s</style>\n</head>\n<body>\n"
                  "<svg width=\"0\" height=\"0\" style=\"position: absolute\">",
                  escape(out->arena, verification->options.name),
                  tes_verdict_name(verification->verdict), tes_timeline_style[0].data);
  static const char* const arrow_heads[] = {"dma", "signal"};
  for (size_t i = 0; i < TES_COUNT(arrow_heads); i++) {
    tes_text_printf(
        out,
        "<marker id=\"%s\" refX=\"5\" refY=\"2.5\" markerWidth=\"5\" markerHeight=\"5\" "
        "orient=\"auto\"><path d=\"M0 0 L5 2.5 L0 5z\"/></marker>",
        arrow_heads[i]);
  }
  tes_text_puts(out, "</svg>\n");
}

const char* tes_verify_html(const tes_verification_t* verification) {
  tes_text_t out = {.arena = verification->arena};
  write_head(verification, &out);
  tes_text_printf(&out, "<h1 class=\"%s\">%s</h1>\n", tes_verdict_name(verification->verdict),
                  escape(out.arena, tes_verification_summary(verification)));
  for (size_t i = 0; i < verification->findings.count; i++) {
    write_finding(verification, &verification->findings.items[i], &out);
  }
  tes_remarks_t notes = tes_verification_coverage(verification);
  if (notes.count) tes_text_puts(&out, "<h2>What the verdict covers</h2>\n");
  for (size_t i = 0; i < notes.count; i++) {
    write_message(verification, tes_remark_message(&notes.items[i]), &out);
  }
  tes_text_puts(&out, "</body>\n</html>\n");
  return out.data;
}
