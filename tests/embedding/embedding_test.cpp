#include <QProcess>
#include <QRegularExpression>
#include <QStandardPaths>
#include <QTest>
#include <QtEndian>

#include "tests/support/programs.h"
#include "tests/support/tiny_job.h"
#include "tests/synthetic/synthetic_run.h"
#include "views/scene/activities.h"

using namespace weft;
using Words = std::vector<std::string>;

#define VERIFY_RUNS(...)                                               \
  do {                                                                 \
    const ProgramResult result = (__VA_ARGS__);                        \
    QVERIFY2(result.status == 0, qPrintable(result.out + result.err)); \
  } while (false)

/// An X server whose screen is a file.
class Screen {
public:
  explicit Screen(const std::string& folder) : picture_(folder + "/Xvfb_screen0") {
    server_.start("Xvfb", {"-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1200x700x24",
                           "-fbdir", QString::fromStdString(folder)});
    while (!server_.canReadLine())
      if (!server_.waitForReadyRead()) throw std::runtime_error("Xvfb did not start.");
    qputenv("DISPLAY", ":" + server_.readLine().trimmed());
    qputenv("QT_QPA_PLATFORM", "xcb");
  }
  ~Screen() {
    server_.terminate();
    server_.waitForFinished();
  }

  /// Where forward passes are painted in a band of rows, as the positions of their pixels.
  std::vector<int> forwardPixels(int top, int bottom, Theme theme) const {
    constexpr int kWidth = 1200, kHeight = 700;
    const std::string file = readFile(picture_);
    const char* pixels = file.data() + file.size() - 4 * kWidth * kHeight;
    const Rgb color = colorOf(inkOf(Work::Forward), theme);
    const quint32 wanted = color.red << 16 | color.green << 8 | color.blue;
    std::vector<int> found;
    for (int at = top * kWidth; at < bottom * kWidth; ++at)
      if ((qFromLittleEndian<quint32>(pixels + 4 * at) & 0xffffff) == wanted) found.push_back(at);
    return found;
  }

  /// The same, once there is a timeline that has stopped changing and differs from `before`.
  std::vector<int> settled(int top, int bottom, Theme theme, const std::vector<int>& before = {}) const {
    std::vector<int> last;
    const bool settles = eventually(
        [&] {
          QTest::qSleep(400);
          const std::vector<int> previous = std::exchange(last, forwardPixels(top, bottom, theme));
          return last.size() > 1000 && last == previous && last != before;
        },
        std::chrono::seconds(30));
    return settles ? last : std::vector<int>();
  }

  static int turnWheel(int x, int y) {
    return QProcess::execute(
        "xdotool", {"mousemove", QString::number(x), QString::number(y), "sleep", "0.3", "click", "--repeat",
                    "2", "4", "sleep", "0.3", "mousemove", "1199", "699"});
  }

private:
  std::string picture_;
  QProcess server_;
};

class EmbeddingTest : public QObject {
  Q_OBJECT

  static ProgramResult run(const std::string& program, const Words& words) {
    return RunningProgram(program, words).wait();
  }
  std::string installed(const std::string& file) const { return job_.path("moved é/" + file); }
  std::string example(const std::string& name) const { return job_.path("examples/" + name); }

  ProgramResult configure(const std::string& source, const std::string& build, Words words = {}) const {
    words.insert(words.end(),
                 {"-G", WEFT_GENERATOR, "-S", source, "-B", job_.path(build),
                  "-DCMAKE_PREFIX_PATH=" + installed(""), ("-DCMAKE_CXX_COMPILER=" WEFT_COMPILER)});
    return run(WEFT_CMAKE, words);
  }
  ProgramResult build(const std::string& folder, const std::string& target) const {
    return run(WEFT_CMAKE, {"--build", job_.path(folder), "--target", target});
  }
  /// A project of one program, which asks for a component and links `libraries`.
  std::string project(const std::string& component, const std::string& libraries,
                      const std::string& code) const {
    const std::string folder = job_.path("uses " + component);
    std::filesystem::create_directory(folder);
    writeFile(folder + "/main.cpp", code);
    writeFile(folder + "/CMakeLists.txt",
              "cmake_minimum_required(VERSION 3.25)\nproject(User CXX)\n"
              "find_package(Weft REQUIRED COMPONENTS " +
                  component +
                  ")\n"
                  "add_executable(user main.cpp)\n"
                  "target_link_libraries(user " +
                  libraries + ")\n");
    return folder;
  }
  static bool hasScreen() {
    return !QStandardPaths::findExecutable("Xvfb").isEmpty() &&
           !QStandardPaths::findExecutable("xdotool").isEmpty();
  }

  TinyJob job_;

private slots:
  void initTestCase() {
    VERIFY_RUNS(run(WEFT_CMAKE, {"--install", WEFT_BIN_DIR "/..", "--prefix", job_.path("first place")}));
    std::filesystem::rename(job_.path("first place"), job_.path("moved é"));
    VERIFY_RUNS(configure(installed("share/weft/examples/embedding"), "examples"));
    writeSyntheticRun(job_.path("a.weft"), {.dp = 2});
    writeSyntheticRun(job_.path("b.weft"), {.pp = 4, .multiplexed = false});
  }

  void thePackageNamesNoFolderOfTheBuild() {
    int files = 0;
    for (const auto& entry : std::filesystem::directory_iterator(installed("lib/cmake/Weft"))) {
      ++files;
      for (const char* place : {WEFT_SOURCE_DIR "/", "first place"})
        QVERIFY2(readFile(entry.path()).find(place) == std::string::npos, entry.path().c_str());
    }
    QCOMPARE_GE(files, 7);
  }

  void theLibrariesHoldNoVariables() {
    // Those of the runtime belong to a worker, which is a process of its own.
    const QRegularExpression variable(
        R"(^(weft::[^|]*?) *\|[^|]*\|[^|]*\|[^|]*\|[^|]*\|[^|]*\|\.t?(bss|data(?!\.rel\.ro)))",
        QRegularExpression::MultilineOption);
    QStringList found;
    for (const auto& entry : std::filesystem::directory_iterator(installed("lib/weft"))) {
      if (entry.path().stem() == "libweft_runtime" || entry.path().stem() == "libweft_worker") continue;
      const ProgramResult symbols = run(WEFT_NM, {"--demangle", "--format=sysv", entry.path()});
      VERIFY_CONTAINS(symbols.out, "weft::");
      for (const QRegularExpressionMatch& match : variable.globalMatch(symbols.out))
        found << match.captured(1);
    }
    // Constants that are built at run time lie among the variables.
    found.removeIf([](const QString& name) {
      return name.contains(QRegularExpression("::(k[A-Z]\\w*(\\[abi:cxx11\\])?|tables)$"));
    });
    QCOMPARE(found.join('\n'), "");
  }

  void installedProgramsFindEachOther() {
    VERIFY_RUNS(run(installed("bin/weft"), {"record", "-o", job_.path("recorded.weft"), "--", "cp",
                                            "/proc/self/environ", job_.path("environment")}));
    VERIFY_CONTAINS(readFile(job_.path("environment")),
                    "CUDA_INJECTION64_PATH=" + installed("lib/libweft_capture.so"));
    if (WEFT_HAS_GUI)
      VERIFY_RUNS(run(installed("bin/weft"), {"report", job_.path("a.weft"), "-o", job_.path("a.png")}));
    if (WEFT_HAS_ENGINE)
      VERIFY_RUNS(run(installed("bin/weft"),
                      {"train", job_.file(), "--set", "train.steps=1", "-o", job_.path("t.weft")}));
  }

  void viewsNeedNeitherQtNorTorch() {
    const std::string source = project("views", "Weft::views Weft::engine Weft::storage Weft::profiler", R"(
      #include "views/report/report.h"
      int main(int, char** argv) { weft::writeReport(argv[1], argv[2]); })");
    VERIFY_RUNS(
        configure(source, "views", {"-DCMAKE_DISABLE_FIND_PACKAGE_Qt6=ON", "-DWEFT_TORCH_ROOT=/nowhere"}));
    VERIFY_RUNS(build("views", "user"));
    VERIFY_RUNS(run(job_.path("views/user"), {job_.path("a.weft"), job_.path("a.html")}));
    VERIFY_CONTAINS(readFile(job_.path("a.html")), "Where the step goes");
    const QString loaded = run("ldd", {job_.path("views/user")}).out;
    QVERIFY2(loaded.contains("sqlite") && !loaded.contains("libQt") && !loaded.contains("torch"),
             qPrintable(loaded));
  }

  void aComponentThatCannotBeHadSaysWhy() {
    const auto refusal = [&](const std::string& component) {
      return configure(project(component, "", ""), "refused " + component,
                       {"-DCMAKE_DISABLE_FIND_PACKAGE_Qt6=ON"})
          .err.simplified();
    };
    VERIFY_CONTAINS(refusal("view"), "has no component 'view'. It has engine, storage, profiler, views");
    if (WEFT_HAS_GUI) VERIFY_CONTAINS(refusal("qt"), "needs the development files of Qt 6.4");
  }

  void aWorkerOfOnesOwnTrains() {
    if (!WEFT_HAS_ENGINE) QSKIP("This build has no engine");
    const std::string source =
        project("runtime", "Weft::worker Weft::runtime", readFile(WEFT_SOURCE_DIR "/app/worker/main.cpp"));
    VERIFY_RUNS(configure(source, "worker"));
    VERIFY_RUNS(build("worker", "user"));
    VERIFY_RUNS(run(installed("bin/weft"), {"train", job_.file(), "--set", "train.steps=1", "--worker",
                                            job_.path("worker/user"), "-o", job_.path("own.weft")}));
  }

  void aProgramLaunchesAJobAndWatchesIt() {
    if (!WEFT_HAS_ENGINE) QSKIP("This build has no engine");
    VERIFY_RUNS(build("examples", "watch_job"));
    const ProgramResult watched =
        run(example("watch_job"), {job_.file(), job_.path("watched.weft"), "layout.dp=2"});
    QVERIFY2(watched.status == 0, qPrintable(watched.err));
    const std::vector<double> losses = queryNumbers(job_.path("watched.weft"), "SELECT loss FROM steps");
    QCOMPARE(losses.size(), 5U);
    for (std::size_t step = 0; step < losses.size(); ++step)
      QCOMPARE(watched.out.count(QString("step %1: loss %2\n").arg(step).arg(losses[step])), 1);
    VERIFY_CONTAINS(run(example("watch_job"), {job_.file(), job_.path("no.weft"), "layout.dq=2"}).err,
                    "layout.dp");
  }

  void aQtProgramHostsTwoIndependentTimelines() {
    if (!WEFT_HAS_GUI) QSKIP("This build has no Qt views");
    VERIFY_RUNS(build("examples", "two_timelines"));
    if (!hasScreen()) QSKIP("It was built, but running it needs Xvfb and xdotool");
    const Screen screen(job_.path(""));
    const RunningProgram program(example("two_timelines"), {job_.path("a.weft"), job_.path("b.weft")});
    const std::vector<int> upper = screen.settled(0, 350, Theme::Light),
                           lower = screen.settled(350, 700, Theme::Dark);
    QVERIFY(!upper.empty() && !lower.empty());
    QCOMPARE(Screen::turnWheel(600, 150), 0);
    QVERIFY(!screen.settled(0, 350, Theme::Light, upper).empty());
    QVERIFY(screen.forwardPixels(350, 700, Theme::Dark) == lower);
  }

  void aDearImGuiProgramHostsATimeline() {
    if (!WEFT_HAS_GUI) QSKIP("This build has no Dear ImGui views");
    if (readFile(job_.path("examples/CMakeCache.txt")).find("glfw3_DIR-NOTFOUND") != std::string::npos)
      QSKIP("GLFW's development files are not installed");
    VERIFY_RUNS(build("examples", "imgui_timeline"));
    QVERIFY(!run("ldd", {example("imgui_timeline")}).out.contains("libQt"));
    if (!hasScreen()) QSKIP("It was built, but running it needs Xvfb and xdotool");
    const Screen screen(job_.path(""));
    const RunningProgram program(example("imgui_timeline"), {job_.path("b.weft")});
    const std::vector<int> before = screen.settled(0, 700, Theme::Dark);
    QVERIFY(!before.empty());
    QCOMPARE(Screen::turnWheel(600, 150), 0);
    QVERIFY(!screen.settled(0, 700, Theme::Dark, before).empty());
  }
};

QTEST_GUILESS_MAIN(EmbeddingTest)
#include "embedding_test.moc"
