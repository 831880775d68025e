#include "views/scene/timeline_chart.h"

#include "views/scene/timeline/picture.h"

namespace weft {

ChartPtr timelineChart(const RunReader& run, std::shared_ptr<const RunOutline> outline,
                       const Viewport& viewport, const TimelineOptions& options) {
  constexpr float kTallestExpanded = 1000;
  TimelinePicture picture{
      .tree = std::make_shared<RankTree>(std::move(outline), RankFacts{}, Grouping::None, options.ranks),
      .arrangement = {.criticalPath = options.criticalPath,
                      .noteRuler = !options.notes.empty(),
                      .legend = options.legend},
      .notes = options.notes};
  const RankTree& tree = *picture.tree;
  Viewport seen = viewport;
  if (tree.traced()) {
    Arrangement expanded = picture.arrangement;
    for (const int rank : tree.ranks()) expanded.expanded.insert(RowKey::ofRank(rank));
    const bool fits = seen.size.height > 0
                          ? RowLayout(tree, expanded, seen).scrollRange == 0
                          : RowLayout::heightFor(tree, expanded, seen.size.width) <= kTallestExpanded;
    if (fits) picture.arrangement = std::move(expanded);
  }
  if (seen.size.height <= 0)
    seen.size.height = RowLayout::heightFor(tree, picture.arrangement, seen.size.width);

  const RowLayout layout(tree, picture.arrangement, seen);
  const std::vector<const Row*> rows = layout.visible();
  const BandQuery query =
      bandQueryFor(tree.outline(), seen.window, layout.plot.width, rows.size(), options.mostShapes, 0.5);
  run.snapshot([&] {
    for (const Row* row : rows)
      picture.bands[row->key] = std::make_shared<Band>(readBand(run, tree, row->key, query));
  });
  return pictureChart(std::move(picture));
}

}  // namespace weft
