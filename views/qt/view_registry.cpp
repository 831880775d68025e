#include "views/qt/view_registry.h"

#include "views/qt/balance_view.h"
#include "views/qt/curves_view.h"
#include "views/qt/log_view.h"
#include "views/qt/memory_view.h"
#include "views/qt/overview_view.h"
#include "views/qt/pipeline_view.h"
#include "views/qt/sql_view.h"
#include "views/qt/timeline_view.h"
#include "views/qt/total_tables.h"
#include "views/qt/traffic_view.h"
#include "views/scene/figures.h"
#include "views/scene/run_outline.h"

namespace weft {
namespace {

template <typename View>
RunView* make(RunContext& context) {
  return new View(context);
}

bool anyRun(const RunOutline& /*run*/) { return true; }
bool engineRun(const RunOutline& run) { return !isForeign(run.info); }
bool scheduledRun(const RunOutline& run) { return engineRun(run) || !run.stages.empty(); }
bool tracedRun(const RunOutline& run) { return run.tracedRows > 0; }

}  // namespace

std::vector<ViewKind> builtinViews() {
  return {
      {"overview", "Overview", DockPlace::Main, anyRun, make<OverviewView>},
      {"timeline", "Timeline", DockPlace::Upper, anyRun, make<TimelineView>},
      {"pipeline", "Pipeline", DockPlace::Main, scheduledRun, make<PipelineView>},
      {"balance", "Balance", DockPlace::Main, engineRun, make<BalanceView>},
      {"traffic", "Traffic", DockPlace::Main, anyRun, make<TrafficView>},
      {"memory", "Memory", DockPlace::Main, engineRun, make<MemoryView>},
      {"curves", "Curves", DockPlace::Main, engineRun, make<CurvesView>},
      {"kernels", "Kernels", DockPlace::Main, tracedRun, make<KernelsView>},
      {"collectives", "Collectives", DockPlace::Main, anyRun, make<CollectivesView>},
      {"ranks", "Ranks", DockPlace::Main, anyRun, make<RanksView>},
      {"log", "Log", DockPlace::Main, anyRun, make<LogView>},
      {"sql", "SQL", DockPlace::Main, anyRun, make<SqlView>},
  };
}

}  // namespace weft
