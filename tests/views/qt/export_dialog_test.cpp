#include <QCheckBox>
#include <QComboBox>
#include <QDialog>
#include <QJsonDocument>
#include <QLineEdit>
#include <QStatusBar>

#include "tests/support/tiny_job.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/qt/window_driver.h"

using namespace weft;

class ExportDialogTest : public QObject {
  Q_OBJECT

  std::string path(const QString& name) const { return folder_.filePath(name).toStdString(); }
  static void openDialog(WindowDriver& app) {
    QTRY_VERIFY(app.window.findChild<QDialog*>("exportDialog") == nullptr);
    app.find<QAction>("export")->trigger();
    QVERIFY(QTest::qWaitForWindowExposed(app.find("exportDialog")));
  }
  static void exportAndWait(WindowDriver& app) {
    app.click("exportButton");
    QTRY_VERIFY_WITH_TIMEOUT(app.window.statusBar()->currentMessage().startsWith("Wrote"), 60000);
  }

  QTemporaryDir folder_;

private slots:
  void initTestCase() { writeSyntheticRun(path("run.weft"), {.dp = 2}); }

  void exportsTheSelectionInTheChosenFormat() {
    WindowDriver app({});
    app.open(path("run.weft"));
    app.window.context().select({StepRange{4, 6}, {1, 2}});
    openDialog(app);
    for (int row = 0; row < 5; ++row) QTest::keyClick(app.find("exportFormat"), Qt::Key_Down);
    QCOMPARE(app.find<QLineEdit>("exportFile")->text().toStdString(), path("run.json"));
    QTest::keyClick(app.find("exportHideHosts"), Qt::Key_Space);
    exportAndWait(app);
    const QJsonValue scope =
        QJsonDocument::fromJson(QByteArray::fromStdString(readFile(path("run.json"))))["scope"];
    QCOMPARE(scope["first_step"], 4);
    QCOMPARE(scope["last_step"], 6);
    QCOMPARE(scope["ranks"], (QJsonArray{1, 2}));
    QCOMPARE(scope["hosts_hidden"], true);
    QCOMPARE(scope["samples_hidden"], false);

    openDialog(app);
    app.type("exportFile", folder_.filePath("pages.pdf"));
    QVERIFY(app.find<QComboBox>("exportFormat")->currentText().contains("PDF"));
    exportAndWait(app);
    QVERIFY(readFile(path("pages.pdf")).starts_with("%PDF"));
  }

  void saysWhatIsWrongAsItIsTyped() {
    WindowDriver app({});
    app.open(path("run.weft"));
    openDialog(app);
    for (const auto& [field, text, problem] : {std::array{"exportSteps", "40-", "Choose from steps 0–19"},
                                               {"exportRanks", "<b>", "'<b>' is not a list of ranks"},
                                               {"exportBaseline", "absent.weft", "no run absent.weft"}}) {
      app.type(field, text);
      VERIFY_CONTAINS(app.label("exportProblem"), problem);
      QVERIFY(!app.enabled("exportButton"));
      app.type(field, "\b");
      QVERIFY(app.enabled("exportButton"));
    }
    writeFile(path("old.svg"), "old");
    app.type("exportFile", folder_.filePath("old.svg"));
    QCOMPARE(app.find<QPushButton>("exportButton")->text(), "Replace");
    QTest::keyClick(app.find("exportFile"), Qt::Key_Escape);
    QTRY_VERIFY(app.window.findChild<QDialog*>("exportDialog") == nullptr);
    QCOMPARE(readFile(path("old.svg")), "old");
  }
};

int main(int argc, char** argv) { return runWindowTest<ExportDialogTest>(argc, argv); }
#include "export_dialog_test.moc"
