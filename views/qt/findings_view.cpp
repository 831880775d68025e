#include "views/qt/findings_view.h"

#include <QScrollBar>
#include <algorithm>

#include "views/qt/scene_painter.h"
#include "views/qt/widgets.h"
#include "views/scene/figures.h"

namespace weft {

FindingsView::FindingsView() {
  setOpenLinks(false);
  document()->setDocumentMargin(10);
  connect(this, &QTextBrowser::anchorClicked, this, [this](const QUrl& link) {
    const Finding finding = summary_.findings.at(link.path().toULong());
    if (link.scheme() == "step")
      emit stepChosen(finding.step);
    else
      emit remedyChosen(finding.set);
  });
  render();
}

void FindingsView::setSummary(const Summary& summary) {
  summary_ = summary;
  render();
}

void FindingsView::setCanEdit(bool canEdit) {
  canEdit_ = canEdit;
  render();
}

void FindingsView::setTheme(Theme theme) {
  theme_ = theme;
  render();
}

QString FindingsView::htmlOf(const Finding& finding, std::size_t index) const {
  const auto link = [&](const char* scheme, const QString& text) {
    return QString("<a href='%1:%2' style='color:%3'>%4</a>")
        .arg(scheme, QString::number(index), qtColorOf(Ink::Accent, theme_).name(), text);
  };
  QStringList actions, changes;
  if (finding.step >= 0) actions << link("step", tr("Show step %1").arg(finding.step));
  for (const std::string& change : finding.set) changes << richText(change);
  const bool editable = canEdit_ && std::ranges::all_of(finding.set, [](const std::string& change) {
                          return change.starts_with("layout.");
                        });
  const QString remedy = tr("Try %1").arg(changes.join(' '));
  if (!changes.empty()) actions << (editable ? link("edit", remedy) : remedy);
  return QString("<p><b>%1</b> <span style='color:%2'>%3</span><br>%4 %5<br>%6</p>")
      .arg(richText(finding.title), qtColorOf(Ink::Muted, theme_).name(), richText(lostTimeText(finding)),
           richText(finding.evidence), richText(finding.advice), actions.join(" &nbsp;·&nbsp; "));
}

void FindingsView::render() {
  QString html;
  if (summary_.info.state == RunState::Failed)
    html = tr("<p style='white-space:pre-wrap'><b style='color:%1'>This run failed</b><br>%2</p>")
               .arg(qtColorOf(Ink::Bad, theme_).name(), richText(summary_.info.message));
  for (std::size_t i = 0; i < summary_.findings.size(); ++i) html += htmlOf(summary_.findings[i], i);
  if (summary_.findings.empty())
    html += QString("<p style='color:%1'>%2</p>")
                .arg(qtColorOf(Ink::Muted, theme_).name(), richText(noFindingsText(summary_)));
  for (const std::string& warning : warningsOf(summary_.info))
    html += tr("<p><b>Note:</b> %1</p>").arg(richText(warning));
  if (html == html_) return;
  html_ = html;
  const int scroll = verticalScrollBar()->value();
  setHtml(html);
  verticalScrollBar()->setValue(scroll);
}

}  // namespace weft
