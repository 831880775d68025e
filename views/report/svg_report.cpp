#include "views/report/report_content.h"
#include "views/report/svg.h"
#include "views/scene/axes.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

void addParagraph(Scene& scene, const std::string& text, Ink ink, Weight weight = Weight::Regular) {
  for (std::string& line : wrapped(text.substr(0, 2000), scene.size.width - 2 * kMargin, weight)) {
    scene.labels.push_back(
        {{kMargin, scene.size.height + kLineHeight / 2}, std::move(line), ink, Align::Left, weight});
    scene.size.height += kLineHeight;
  }
}

Scene headerOf(const ReportContent& content) {
  Scene scene{.size = {kReportWidth, 0}};
  const float top = addCaption(scene, 4, content.title, content.subtitle) + 4;
  const std::vector<Figure> figures = keyFigures(content.summary);
  const float pitch = (kReportWidth - kMargin) / static_cast<float>(figures.size());
  float x = kMargin;
  for (const Figure& figure : figures) {
    scene.shapes.push_back({{x, top, pitch - kMargin, 44}, Ink::Panel});
    scene.labels.push_back({{x + kMargin, top + 14}, figure.name, Ink::Muted});
    scene.labels.push_back({{x + kMargin, top + 30}, figure.value, Ink::Text, Align::Left, Weight::Bold});
    x += pitch;
  }
  scene.size.height = top + 52;
  const Summary& summary = content.summary;
  if (summary.info.state == RunState::Failed)
    addParagraph(scene, "This run failed: " + summary.info.message, Ink::Bad);
  for (const std::string& warning : warningsOf(summary.info))
    addParagraph(scene, "Note: " + warning, Ink::Text);
  if (summary.findings.empty()) addParagraph(scene, noFindingsText(summary), Ink::Muted);
  for (const Finding& finding : summary.findings) {
    scene.size.height += 6;
    addParagraph(scene, finding.title + "  ·  " + lostTimeText(finding), Ink::Text, Weight::Bold);
    addParagraph(scene, finding.evidence + " " + finding.advice, Ink::Muted);
  }
  return scene;
}

}  // namespace

std::string svgReport(const ReportContent& content, Theme theme) {
  std::vector<Scene> scenes{headerOf(content)};
  for (const ReportSection& section : content.sections) {
    Scene heading{.size = {kReportWidth, 40}};
    heading.shapes.push_back({{0, 12, kReportWidth, 26}, Ink::Panel});
    addCaption(heading, 11, section.heading, section.explanation);
    scenes.push_back(std::move(heading));
    scenes.insert(scenes.end(), section.scenes.begin(), section.scenes.end());
  }
  return svgDocument(scenes, theme);
}

}  // namespace weft
