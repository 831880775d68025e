#include <fmt/core.h>

#include "views/report/report_content.h"
#include "views/report/svg.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

constexpr std::size_t kLongestText = 2000, kLongestJob = 64000, kMostRows = 100;

constexpr const char* kStyle = R"(
body{margin:0;background:var(--page);color:var(--text);font:14px/1.5 system-ui,'DejaVu Sans',sans-serif}
main{max-width:1120px;margin:0 auto;padding:28px 20px 48px}
h1{font-size:24px;margin:0;overflow-wrap:anywhere}h2{font-size:17px;margin:32px 0 0}h3{font-size:14px;margin:0}
p{margin:2px 0 10px;overflow-wrap:anywhere}.muted,dt,th{color:var(--muted)}
.figures{display:flex;flex-wrap:wrap;gap:10px;margin:18px 0 0}
.figures div{flex:1 0 110px;background:var(--panel);border-radius:6px;padding:10px 14px}
dt{font-size:12px}dd{margin:0;font-size:21px;font-weight:600}
.card{background:var(--panel);border-left:3px solid var(--accent);border-radius:4px;padding:10px 14px 2px;margin:10px 0}
.card h3 span{float:right;font-weight:400}.failure{border-color:var(--bad);white-space:pre-wrap;padding-bottom:10px}
.note{margin:10px 0 0}.scenes{display:flex;flex-wrap:wrap;gap:8px}
.scene{flex:1 1 500px;min-width:0;border:1px solid var(--grid);border-radius:6px;white-space:pre}
.scene:not(:only-child){max-width:552px}[data-tip]:hover{stroke:var(--text)}
pre{background:var(--panel);border-radius:6px;padding:12px 14px;overflow:auto;font-size:12px}
summary{cursor:pointer;margin-top:8px}th{text-align:left;font-weight:400;padding-right:24px}td{overflow-wrap:anywhere}
#tip{position:fixed;pointer-events:none;white-space:pre-line;max-width:380px;font-size:12px;padding:5px 9px;
background:var(--panel);border:1px solid var(--muted);border-radius:4px}#tip::first-line{font-weight:600}
@media print{section{break-inside:avoid}}
)";

constexpr const char* kScript = R"(
const tip = document.getElementById('tip');
addEventListener('pointermove', event => {
  const text = event.target.dataset?.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const beside = (at, size, room) => Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14) + 'px';
  tip.style.left = tip.style.top = 0;
  const {width, height} = tip.getBoundingClientRect();
  tip.style.left = beside(event.clientX, width, innerWidth - 20);
  tip.style.top = beside(event.clientY, height, innerHeight);
});
addEventListener('scroll', () => tip.hidden = true);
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
                                  {"bad", Ink::Bad}})
    aliases += fmt::format("--{}:var({});", name, inkVariable(ink));
  return fmt::format(
      ":root{{color-scheme:light dark;{}{}}}\n@media screen and (prefers-color-scheme:dark){{:root{{{}}}}}",
      inkDeclarations(Theme::Light), aliases, inkDeclarations(Theme::Dark));
}

std::string header(const ReportContent& content) {
  std::string html =
      fmt::format("<h1>{}</h1>\n<p class=\"muted\">{}</p>\n", safe(content.title), safe(content.subtitle));
  const RunInfo& info = content.summary.info;
  if (info.state == RunState::Failed)
    html += fmt::format("<div class=\"card failure\"><h3>This run failed</h3>{}</div>\n", safe(info.message));
  html += "<dl class=\"figures\">";
  for (const Figure& figure : keyFigures(content.summary))
    html += fmt::format("<div title=\"{}\"><dt>{}</dt><dd>{}</dd></div>", safe(figure.meaning),
                        safe(figure.name), safe(figure.value));
  html += "</dl>\n";
  for (const std::string& warning : warningsOf(info))
    html += fmt::format("<p class=\"note\"><b>Note:</b> {}</p>\n", safe(warning));
  return html;
}

std::string findings(const Summary& summary) {
  std::string html = "<h2>Findings</h2>\n";
  if (summary.findings.empty()) html += fmt::format("<p class=\"muted\">{}</p>\n", noFindingsText(summary));
  for (const Finding& finding : summary.findings) {
    html +=
        fmt::format("<div class=\"card\"><h3>{} <span class=\"muted\">{}</span></h3><p>{} {}</p>",
                    safe(finding.title), lostTimeText(finding), safe(finding.evidence), safe(finding.advice));
    std::string arguments;
    for (const std::string& change : finding.set) arguments += " --set " + change;
    if (!arguments.empty()) html += fmt::format("<p>Try<code>{}</code></p>", safe(arguments));
    html += "</div>\n";
  }
  return html;
}

std::string section(const ReportSection& part) {
  std::string html = fmt::format("<section><h2>{}</h2>\n<p class=\"muted\">{}</p>\n<div class=\"scenes\">",
                                 safe(part.heading), safe(part.explanation));
  for (const Scene& scene : part.scenes) html += inlineSvg(scene, part.heading);
  return html + "</div></section>\n";
}

std::string problems(const std::vector<LogRow>& rows) {
  if (rows.empty()) return "";
  std::string html = "<h2>Warnings and errors</h2>\n<pre>";
  for (const LogRow& row : rows)
    html += fmt::format("{}: {}: {}\n", sourceOf(row), safe(row.level, 20), safe(row.message));
  return html + "</pre>\n";
}

std::string table(const char* heading, const std::map<std::string, std::string>& rows) {
  if (rows.empty()) return "";
  std::string html = fmt::format("<details><summary>{}</summary><table>\n", heading);
  std::size_t count = 0;
  for (const auto& [key, value] : rows)
    if (++count <= kMostRows)
      html += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", safe(key, 200), safe(value, 200));
  if (count > kMostRows) html += fmt::format("<tr><th>and {} more</th></tr>\n", count - kMostRows);
  return html + "</table></details>\n";
}

std::string job(const RunInfo& info) {
  std::string html = isForeign(info) ? "" : "<h2>The job</h2>\n", arguments;
  for (const std::string& change : info.overrides) arguments += " --set " + change;
  if (!info.jobPath.empty())
    html += fmt::format("<p><code>{}</code></p>\n",
                        safe(std::filesystem::path(info.jobPath).filename().string() + arguments));
  if (!info.jobText.empty()) html += fmt::format("<pre>{}</pre>\n", safe(info.jobText, kLongestJob));
  return html + table("Resolved settings", info.settings) + table("Versions", info.versions);
}

}  // namespace

std::string htmlReport(const ReportContent& content) {
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>{} · Weft</title>\n<style>{}{}</style></head>\n<body>{}<main>\n",
      safe(content.title), colors(), kStyle, inlineSvgDefinitions());
  html += header(content) + findings(content.summary);
  for (const ReportSection& part : content.sections) html += section(part);
  html += problems(content.problems) + job(content.summary.info);
  return html +
         fmt::format("</main><div id=\"tip\" hidden></div>\n<script>{}</script></body></html>\n", kScript);
}

}  // namespace weft
