// A Qt program with two timelines, each with its own run, theme and zoom.
#include <QApplication>
#include <QVBoxLayout>
#include <iostream>

#include "views/qt/timeline_view.h"

int main(int argc, char** argv) {
  const QApplication application(argc, argv);
  if (argc != 3) {
    std::cerr << "Usage: two_timelines A.weft B.weft\n";
    return 2;
  }
  weft::RunContext first, second;
  first.open(argv[1]);
  second.open(argv[2]);
  second.setTheme(weft::Theme::Dark);

  QWidget window;
  auto* column = new QVBoxLayout(&window);
  column->addWidget(new weft::TimelineView(first), 1);
  column->addWidget(new weft::TimelineView(second), 1);
  window.resize(1200, 700);
  window.show();
  return QApplication::exec();
}
