#pragma once
#include <QApplication>
#include <QLabel>
#include <QPushButton>
#include <QTest>
#include <array>
#include <cstdio>

#include "tests/support/programs.h"
#include "tests/views/scene_reading.h"
#include "views/qt/workbench.h"

namespace weft {

/// Uses a window as a person would, through mouse and key events.
class WindowDriver {
public:
  explicit WindowDriver(WorkbenchOptions options) : window(std::move(options)) {
    window.show();
    window.activateWindow();
    if (!QTest::qWaitForWindowExposed(&window)) throw std::runtime_error("The window did not appear.");
  }

  template <typename Widget = QWidget>
  Widget* find(const QString& name) const {
    auto* found = window.findChild<Widget*>(name);
    if (found == nullptr) throw std::runtime_error("There is no widget named " + name.toStdString());
    return found;
  }

  ChartView& view(const QString& name) const { return find<ChartWidget>(name)->view(); }
  std::string chartText(const QString& name) const { return textOf(view(name).scene()); }
  bool chartSays(const QString& name, const std::string& part) const {
    return chartText(name).find(part) != std::string::npos;
  }
  QString label(const QString& name) const { return find<QLabel>(name)->text(); }
  bool enabled(const QString& name) const { return find(name)->isEnabled(); }

  /// Brings a view forward, as it loads only while in sight.
  void show(const QString& id) { window.showView(id); }
  /// Opens a run, and waits until it is the one on show.
  void open(const std::filesystem::path& run) {
    window.openFile(run);
    if (!QTest::qWaitFor([&] { return window.context().file() == run && window.context().summary(); }, 60000))
      throw std::runtime_error("The run did not open: " + label("bannerMessage").toStdString());
  }

  void click(const QString& name) const { QTest::mouseClick(find(name), Qt::LeftButton); }
  void type(const QString& name, const QString& text) const {
    QTest::keyClick(find(name), Qt::Key_A, Qt::ControlModifier);
    QTest::keyClicks(find(name), text);
  }

  Workbench window;
};

inline QPoint pixelAt(Point point) { return {static_cast<int>(point.x), static_cast<int>(point.y)}; }

/// Runs a test on an X server of its own, which has OpenGL and ends with its last client; else off screen.
template <typename Test>
int runWindowTest(int argc, char** argv) {
  std::array<char, 16> number{};
  const char* command = "exec Xvfb -displayfd 1 -terminate -nolisten tcp -screen 0 1600x1000x24 2>/dev/null";
  FILE* server = popen(command, "r");  // NOLINT(bugprone-command-processor): a fixed command.
  const bool onX = server != nullptr && std::fgets(number.data(), number.size(), server) != nullptr;
  qputenv("DISPLAY", ":" + QByteArray(number.data()).trimmed());
  qputenv("QT_QPA_PLATFORM", onX ? "xcb" : "offscreen");
  qunsetenv("QT_QPA_PLATFORMTHEME");
  const QApplication application(argc, argv);
  QApplication::setStyle("Fusion");
  Test test;
  return QTest::qExec(&test, argc, argv);
}

}  // namespace weft
