#include "views/qt/shortcut_list.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QGridLayout>
#include <QMainWindow>
#include <QMenuBar>
#include <QTextBrowser>
#include <vector>

#include "views/qt/widgets.h"

namespace weft {
namespace {

struct Section {
  QString heading;
  std::vector<std::pair<QString, QString>> rows;  ///< What to press, and what it does.
};

std::vector<Section> viewSections() {
  return {
      {"Selecting",
       {{"Click", "Select a step, rank or span"},
        {"Ctrl+click", "Add to the selection"},
        {"Shift+drag, or drag on a ruler", "Select a range"},
        {"Double click", "Show it in the view that explains it"}}},
      {"Moving",
       {{"Wheel, W, S", "Zoom in and out"},
        {"Drag, A, D", "Pan"},
        {"Ctrl+wheel, E, Q", "Make ranks taller and shorter"},
        {"Shift+wheel, ↑, ↓", "Scroll through ranks"},
        {"Home", "Show the whole run"},
        {"End, F", "Follow the latest steps"}}},
      {"Pipeline",
       {{"[, ]", "The step before and after"},
        {"Comma, full stop", "Follow the microbatch before and after"}}},
      {"Timeline",
       {{"Click a name", "Expand a group or a rank"},
        {"Z, or double click", "Zoom to the selection"},
        {"[, ]", "The step before and after"},
        {"/, then Enter or Shift+Enter", "Search, and go to the next or the previous match"},
        {"C, L", "Show the critical path, and all arrows"},
        {"N, Del", "Write a note, and delete it"}}},
      {"Tables and SQL",
       {{"Ctrl+F", "Filter the rows"},
        {"Ctrl+C", "Copy the selected rows, or all"},
        {"Ctrl+Return", "Run the query"},
        {"Esc", "Cancel the query"}}},
  };
}

std::vector<Section> menuSections(const QMenuBar& bar) {
  std::vector<Section> sections;
  for (const QAction* title : bar.actions()) {
    Section section{title->iconText()};
    for (const QAction* action : QMenu::menuInAction(title)->actions())
      if (!action->shortcut().isEmpty())
        section.rows.emplace_back(action->shortcut().toString(QKeySequence::NativeText), action->iconText());
    if (!section.rows.empty()) sections.push_back(std::move(section));
  }
  return sections;
}

QTextBrowser* pageOf(const std::vector<Section>& sections) {
  QString html = "<table cellpadding=2>";
  for (const Section& section : sections) {
    html +=
        "<tr><td colspan=2 style='padding-top:10px'><b>" + section.heading.toHtmlEscaped() + "</b></td></tr>";
    for (const auto& [keys, effect] : section.rows)
      html += "<tr><td style='padding-right:16px'>" + keys.toHtmlEscaped() + "</td><td>" +
              effect.toHtmlEscaped() + "</td></tr>";
  }
  auto* page = new QTextBrowser;
  page->document()->setDocumentMargin(12);
  page->setHtml(html + "</table>");
  return page;
}

}  // namespace

QDialog* makeShortcutList(QMainWindow& window) {
  auto* dialog = named(new QDialog(&window), "shortcutList");
  dialog->setWindowTitle(QObject::tr("Mouse and keys"));
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
  QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
  auto* grid = new QGridLayout(dialog);
  grid->addWidget(pageOf(viewSections()), 0, 0);
  grid->addWidget(pageOf(menuSections(*window.menuBar())), 0, 1);
  grid->addWidget(buttons, 1, 0, 1, 2);
  grid->setColumnStretch(0, 3);
  grid->setColumnStretch(1, 2);
  dialog->resize(QSize(940, 720).boundedTo(window.size()));
  return dialog;
}

}  // namespace weft
