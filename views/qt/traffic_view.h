#pragma once
#include "views/qt/run_view.h"

namespace weft {

struct PlacedTraffic;

/// What the ranks sent each other in the steps in focus, by kind and from rank to rank.
class TrafficView : public RunView {
  Q_OBJECT
public:
  explicit TrafficView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void clear() override;
  void chartClicked(const Click& click) override;
  std::string kind() const;
  void offerKinds();
  void draw();

  QComboBox *kind_, *measure_, *scope_;
  ChartWidget *matrix_, *detail_, *table_;
  std::shared_ptr<const PlacedTraffic> placed_;
  std::optional<std::string> chosenKind_;  ///< Until the user chooses, resharding if there is any.
  std::vector<std::string> offeredKinds_;
};

}  // namespace weft
