#include "profiler/session/job_controller.h"

#include <unistd.h>

#include <QTest>
#include <cmath>

#include "storage/run/run_reader.h"
#include "tests/support/programs.h"
#include "tests/support/scratch_root.h"
#include "tests/support/tiny_job.h"

using namespace weft;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

namespace {

/// A machine that has room for only two ranks.
class SmallMachine final : public Launcher {
public:
  std::unique_ptr<Workers> launch(const std::vector<WorkerCommand>& commands) override {
    if (commands.size() > 2) throw std::runtime_error("No room for more than two ranks.");
    return localLauncher()->launch(commands);
  }
};

std::vector<StepRow> stepsOf(const RunRecord& run) { return RunReader(run.file).steps(); }
bool agree(double a, double b) { return std::abs(a - b) <= 1e-4 * std::abs(b); }
std::ptrdiff_t entriesIn(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

}  // namespace

class JobControllerTest : public QObject {
  Q_OBJECT
  ScratchRoot scratch_;
  std::optional<TinyJob> job_;
  std::optional<JobController> controller_;

  WorkerOptions workers() const { return {builtProgram("weft-worker"), std::make_shared<SmallMachine>()}; }
  JobSource endless(const std::vector<std::string>& changes = {}) const {
    return job_->source({"train.steps=1000000"}).with(changes);
  }
  std::vector<RunRecord> runs() const { return controller_->state().runs; }

  /// Whether the controller comes to have `count` runs, the last of which is training.
  bool trains(std::size_t count) const {
    const auto training = [&] {
      const ControllerState state = controller_->state();
      return state.runs.size() == count && state.phase == ControllerPhase::Running &&
             state.runs.back().status.nextStep > state.runs.back().status.firstStep;
    };
    eventually([&] { return training() || controller_->waitUntilIdle(0s); });
    if (!training()) qWarning("%s", controller_->state().error.c_str());
    return training();
  }
  bool stops() {
    controller_->requestStop();
    return controller_->waitUntilIdle(120s);
  }

private slots:
  void init() {
    job_.emplace();
    controller_.emplace(ControllerOptions{.runFile = job_->path("run.weft"), .workers = workers()});
  }

  void cleanup() {
    controller_.reset();
    QVERIFY(childrenOf(::getpid()).empty());
    QVERIFY(scratch_.leftovers().empty());
  }

  void relaunchContinuesTheSameTraining() {
    writeFile(job_->path("run.weft"), "precious");
    QVERIFY(controller_->launch(endless()) && trains(1));
    QVERIFY(controller_->launch(endless({"layout.pp=2"})));
    QVERIFY(!controller_->launch(endless({"layout.dp=2"})));
    QVERIFY(trains(2) && stops());
    const RunRecord before = runs()[0], after = runs()[1];
    QCOMPARE(readFile(job_->path("run.weft")), "precious");
    QVERIFY(RunReader(before.file).info().state == RunState::Stopped);
    QCOMPARE(RunReader(after.file).info().parent, before.file.string());
    QCOMPARE(after.changes, std::vector<std::string>{"layout.pp=2"});
    QCOMPARE(RunReader(after.file).info().settings.at("checkpoint.dir"),
             RunReader(before.file).info().settings.at("checkpoint.dir"));
    const StepRow first = stepsOf(after).front();
    QCOMPARE(first.step, stepsOf(before).back().step + 1);

    const SessionStatus straight = Session(endless({"train.steps=" + std::to_string(first.step + 1)}),
                                           {.runFile = job_->path("straight.weft"), .workers = workers()})
                                       .wait();
    QVERIFY(agree(first.loss, straight.loss));
  }

  void aRefusedRelaunchLeavesTheJobRunning() {
    QVERIFY(controller_->launch(endless()) && trains(1));
    for (const std::string change :
         {"layout.dp=3", "model.llm.layers=4", "train.global_batch=4", "train.steps=1"}) {
      QVERIFY(controller_->launch(endless({change})) && trains(1));
      QVERIFY(controller_->state().refused);
      VERIFY_CONTAINS(controller_->state().error, change.substr(0, change.find('=')));
    }
    QVERIFY(controller_->trial({endless(), endless({"layout.dp=3"})}, 2) && trains(1));
    QVERIFY(controller_->state().refused);
  }

  void aFailedRelaunchOffersThePreviousLayout() {
    const std::string folder = "checkpoint.dir=" + job_->path("saved");
    QVERIFY(controller_->launch(endless({folder, "layout.dp=2"})) && trains(1));
    for (const char* tooLarge : {"layout.dp=4", "layout.pp=4"}) {
      QVERIFY(controller_->launch(endless({folder, tooLarge})) && controller_->waitUntilIdle(120s));
      VERIFY_CONTAINS(controller_->state().error, "No room");
      QCOMPARE(controller_->state().previousLayout, runs()[0].label);
    }
    QVERIFY(controller_->resumePrevious() && trains(4));
    QCOMPARE(runs()[3].status.ranks, 2);
    QCOMPARE(runs()[3].parent, runs()[0].file);
    QCOMPARE(runs()[3].status.firstStep, runs()[0].status.nextStep);
    QVERIFY(controller_->state().error.empty() && controller_->state().previousLayout.empty());
  }

  void aTrialRepeatsStepsWithoutAdvancingTheJob() {
    const JobSource source = endless({"checkpoint.dir=" + job_->path("saved")});
    QVERIFY(controller_->launch(source) && trains(1));
    QVERIFY(controller_->trial({source.with({"layout.dp=2"}), source.with({"layout.dp=4"}), source}, 3));
    QVERIFY(trains(5));
    QCOMPARE(entriesIn(job_->path("saved")), 2);  // One checkpoint, and `latest`.
    const std::vector<RunRecord> all = runs();
    QCOMPARE(all[2].status.state, SessionState::Failed);
    QCOMPARE(all[4].trial, 0);
    QCOMPARE(all[4].parent, all[0].file);
    const StepRow next = stepsOf(all[4]).front();
    QCOMPARE(next.step, all[0].status.nextStep);
    for (const RunRecord& tried : {all[1], all[3]}) {
      QCOMPARE(tried.trial, 1);
      QCOMPARE(stepsOf(tried).size(), 3);
      QCOMPARE(stepsOf(tried).front().step, next.step);
      QVERIFY(agree(stepsOf(tried).front().loss, next.loss));
    }
  }

  void stoppingDropsTheRestOfATrial() {
    QVERIFY(controller_->trial({endless(), endless({"layout.dp=2"})}, 1000000));
    QVERIFY(eventually([&] { return !runs().empty() && runs()[0].status.nextStep > 0; }));
    QVERIFY(stops());
    QCOMPARE(runs().size(), 1);
    QVERIFY(controller_->launch(endless()) && trains(2));
    QCOMPARE(runs()[1].status.firstStep, 0);
  }

  void aFinishedJobStartsOverOrGoesOn() {
    for (const auto& [steps, firstStep] : {std::pair{2, 0}, {2, 0}, {3, 2}}) {
      QVERIFY(controller_->launch(job_->source({"train.steps=" + std::to_string(steps)})));
      QVERIFY(controller_->waitUntilIdle(120s));
      QCOMPARE(controller_->state().error, "");
      QCOMPARE(runs().back().status.state, SessionState::Finished);
      QCOMPARE(runs().back().status.firstStep, firstStep);
    }
  }

  void manyRelaunchesLeaveNothingBehind() {
    const std::size_t launches = qEnvironmentVariableIsSet("WEFT_FULL_TESTS") ? 50 : 6;
    const std::ptrdiff_t descriptors = entriesIn("/proc/self/fd");
    for (std::size_t count = 1; count <= launches; ++count) {
      QVERIFY(controller_->launch(endless({count % 2 == 0 ? "layout.dp=2" : "layout.pp=2"})) &&
              trains(count));
      QCOMPARE(childrenOf(::getpid()).size(), 2);
    }
    QVERIFY(stops());
    const std::vector<RunRecord> all = runs();
    for (std::size_t at = 1; at < launches; ++at)
      QCOMPARE(stepsOf(all[at]).front().step, stepsOf(all[at - 1]).back().step + 1);
    QCOMPARE(scratch_.leftovers().size(), 1);
    QCOMPARE(entriesIn(scratch_.leftovers().front()), 1);  // Only the latest private checkpoint.
    controller_.reset();
    QCOMPARE(entriesIn("/proc/self/fd"), descriptors);
  }
};

QTEST_GUILESS_MAIN(JobControllerTest)
#include "job_controller_test.moc"
