#include "views/report/html_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "views/report/page_resources.h"
#include "views/report/svg.h"
#include "views/report/timeline_data.h"

namespace weft {
namespace {

constexpr std::size_t kLongestText = 2000, kLongestJob = 64000;
/// For all the charts together, and for the timeline's spans at most.
constexpr std::size_t kChartBytes = 3'500'000, kSpanBytes = 6'000'000;

constexpr const char* kTimeline = R"(<div class="live"><div class="tools">
<button data-move="in">Zoom in</button><button data-move="out">Zoom out</button>
<button data-move="all">Show all</button>
<button data-move="taller">Taller rows</button><button data-move="shorter">Shorter rows</button>
<input id="search" type="search" placeholder="Find spans by name" aria-label="Find spans by name">
<span id="found" class="muted"></span><span id="shown" class="muted"></span></div>
<canvas id="canvas" tabindex="0" aria-label="Timeline"></canvas><div id="legend"></div>
<p class="help">The wheel or W and S zoom. Dragging or A and D pan. Click a step to fit it, or a rank for its threads
and streams; double-click a span to fit it. <b id="coverage">{}</b></p></div>
)";

std::string safe(std::string_view text, std::size_t longest = kLongestText) {
  return escapedMarkup(text.substr(0, longest)) + (text.size() > longest ? "…" : "");
}

std::string colors() {
  std::string aliases;
  for (const auto& [name, ink] : {std::pair{"page", Ink::Background},
                                  {"panel", Ink::Panel},
                                  {"grid", Ink::Grid},
                                  {"muted", Ink::Muted},
                                  {"text", Ink::Text},
                                  {"accent", Ink::Accent},
                                  {"note", Ink::Note},
                                  {"bad", Ink::Bad}})
    aliases += fmt::format("--{}:var({});", name, inkVariable(ink));
  return fmt::format(
      ":root{{color-scheme:light dark;{}{}}}\n@media screen and (prefers-color-scheme:dark){{:root{{{}}}}}\n",
      inkDeclarations(Theme::Light), aliases, inkDeclarations(Theme::Dark));
}

std::string heading(std::string_view id, std::string_view text, std::string_view explanation) {
  return fmt::format("<h2 id=\"{}\">{}</h2>\n<p class=\"muted\">{}</p>\n", id, safe(text), safe(explanation));
}

std::string navigation(const ReportContent& content) {
  std::string html = R"(<nav><div><a href="#">Summary</a><a href="#findings">Findings</a>)";
  for (const ReportSection& section : content.sections)
    html += fmt::format("<a href=\"#{}\">{}</a>", section.id, safe(section.heading));
  return html + "</div></nav>\n";
}

std::string header(const ReportContent& content) {
  std::string html =
      fmt::format("<h1>{}</h1>\n<p class=\"muted\">{}</p>\n", safe(content.title), safe(content.subtitle));
  if (!content.verdict.empty()) html += fmt::format("<p class=\"verdict\">{}</p>\n", safe(content.verdict));
  html += "<dl class=\"figures\">";
  for (const Figure& figure : content.figures)
    html += fmt::format("<div title=\"{}\"><dt>{}</dt><dd>{}</dd></div>", safe(figure.meaning),
                        safe(figure.name), safe(figure.value));
  html += "</dl>\n";
  if (!content.failure.empty())
    html +=
        fmt::format("<div class=\"card failure\"><h3>This run failed</h3>{}</div>\n", safe(content.failure));
  for (const std::string& warning : content.warnings)
    html += fmt::format("<p><b>Note:</b> {}</p>\n", safe(warning));
  return html;
}

std::string findings(const ReportContent& content, const RunOutline& outline) {
  std::string html = heading("findings", "Findings", content.findingsRemark);
  for (const Finding& finding : content.findings) {
    html +=
        fmt::format("<div class=\"card\"><h3><span class=\"muted\">{}</span>{}</h3><p>{} {}</p><p>",
                    lostTimeText(finding), safe(finding.title), safe(finding.evidence), safe(finding.advice));
    if (!finding.set.empty()) html += fmt::format("Try<code>{}</code>", safe(setArguments(finding.set)));
    if (const std::optional<Range> window = outline.windowOf({finding.step, finding.step}))
      html += fmt::format(
          R"(<button class="live" data-window="{:.0f} {:.0f}" data-rank="{}">Show step {}</button>)",
          window->low, window->high, finding.ranks.size() == 1 ? std::to_string(finding.ranks[0]) : "",
          finding.step);
    html += "</p></div>\n";
  }
  return html;
}

std::string table(const ReportTable& table) {
  std::string html =
      fmt::format("<h3>{}<span class=\"muted\">{}</span></h3><div class=\"table\"><table><thead><tr>",
                  safe(table.heading), safe(table.remark));
  for (const std::string& column : table.columns) html += fmt::format("<th>{}</th>", safe(column));
  html += "</tr></thead><tbody>\n";
  for (const std::vector<std::string>& row : table.rows) {
    html += row.front().size() > 60 ? fmt::format("<tr><td data-tip=\"{}\">", safe(row.front())) : "<tr><td>";
    for (const std::string& cell : row)
      html += safe(cell, 200) + (&cell == &row.back() ? "</td></tr>\n" : "</td><td>");
  }
  return html + "</tbody></table></div>\n";
}

/// Takes what its charts use from `room`. `live` takes the place of the charts where a script runs.
std::string section(const ReportSection& part, const std::string& live, std::size_t& room) {
  std::string html = "<section>" + heading(part.id, part.heading, part.explanation) + live;
  html += live.empty() ? "<div class=\"scenes\">" : "<div class=\"scenes still\">";
  for (const Scene& scene : part.scenes) {
    std::string svg = inlineSvg(scene, part.heading, live.empty() ? room / 6 : 0);
    if (svg.size() > room)
      svg = "<p>This chart is too large for the page. Choose fewer ranks, or another format.</p>";
    room -= std::min(room, svg.size());
    html += svg;
  }
  html += "</div>\n";
  for (const ReportTable& one : part.tables) html += table(one);
  std::string lines;
  for (const std::string& line : part.lines) lines += safe(line) + "\n";
  return html + (lines.empty() ? "" : "<pre>" + lines + "</pre>") + "</section>\n";
}

std::string pairs(const char* title, const std::vector<std::pair<std::string, std::string>>& rows) {
  if (rows.empty()) return "";
  std::string html = fmt::format("<details><summary>{}</summary><table>\n", title);
  for (const auto& [key, value] : rows)
    html += fmt::format("<tr><td>{}</td><td>{}</td></tr>\n", safe(key, 200), safe(value, 200));
  return html + "</table></details>\n";
}

std::string job(const ReportContent& content, const RunInfo& info) {
  std::string html = heading("job", isForeign(info) ? "About this run" : "The job", "");
  if (!info.jobPath.empty())
    html += fmt::format(
        "<p><code>{}</code></p>\n",
        safe(std::filesystem::path(info.jobPath).filename().string() + setArguments(info.overrides)));
  if (!info.jobText.empty())
    html += fmt::format("<details><summary>Job file</summary><pre>{}</pre></details>\n",
                        safe(info.jobText, kLongestJob));
  return html + pairs("Resolved settings", content.settings) + pairs("Versions", content.versions);
}

}  // namespace

std::string htmlReport(const ReportSource& source, const ReportContent& content) {
  const std::string head = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>{} · Weft</title>\n<style>{}{}</style></head>\n<body>{}{}<main>\n{}{}",
      safe(content.title), colors(), pageStyle(), inlineSvgDefinitions(), navigation(content),
      header(content), findings(content, *source.outline));
  const std::string foot = job(content, source.summary.info) + "</main><div id=\"tip\" hidden></div>\n";
  const std::string script = fmt::format("<script>{}</script></body></html>\n", pageScript());

  // The spans get the room that all else leaves, so their place is marked by what no escaped text holds.
  constexpr std::string_view kMark = "<timeline>";
  const bool hasSpans = source.outline->info.spans > 0 && !source.ranks.empty();
  std::string body;
  std::size_t room = kChartBytes;
  for (const ReportSection& part : content.sections)
    body += section(part, part.id == "timeline" && hasSpans ? std::string(kMark) : "", room);
  if (hasSpans) {
    const std::size_t used = head.size() + body.size() + foot.size() + script.size() + 10'000;
    const TimelineData data = timelineDataOf(source, std::min(kSpanBytes, kLargestHtmlReport - used));
    body.replace(body.find(kMark), kMark.size(),
                 fmt::format(fmt::runtime(kTimeline), safe(data.coverage)) +
                     fmt::format("<div id=\"spans\" hidden>{}</div>\n", data.packed));
  }
  return head + body + foot + script;
}

}  // namespace weft
