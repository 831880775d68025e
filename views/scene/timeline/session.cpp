#include "views/scene/timeline/session.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace weft {
namespace {

constexpr std::size_t kMostRanksExpandedAtFirst = 2, kMostLinkedSpans = 3000;
constexpr double kSecondsBetweenOutlines = 1;

}  // namespace

TimelineBrowser::Session::Session(TimelineBrowser& browser, const std::filesystem::path& runFile)
    : file(runFile),
      inspector(file, hostIn(browser)),
      browser_(browser),
      view_(browser.view_),
      bands_(file, hostIn(browser)),
      outlines_(file, hostIn(browser)),
      facts_(file, hostIn(browser)),
      counter_(file, hostIn(browser)),
      arrows_(file, hostIn(browser)) {}

RunWorker::Host TimelineBrowser::Session::hostIn(const TimelineBrowser& browser) {
  return {browser.wake_, [this](const std::string& message) { fail(message); }};
}

void TimelineBrowser::Session::fail(const std::string& message) const {
  if (!picture.tree) view_.setChart(emptyChart("This run cannot be shown", message));
  if (browser_.onFailed) browser_.onFailed(message);
}

void TimelineBrowser::Session::follow() {
  follows_ = true;
  sinceOutline_ = 0;
  outlines_.submit([this, before = picture.tree](const RunReader& run, const std::stop_token& /*stop*/) {
    const RunInfo now = run.info();
    const bool same = before && now.revision == before->outline().info.revision &&
                      now.state == before->outline().info.state;
    return [this, outline = same ? nullptr : outlineOf(run)] {
      if (outline) take(outline);
    };
  });
}

void TimelineBrowser::Session::take(std::shared_ptr<const RunOutline> outline) {
  const bool first = !picture.tree;
  const auto plant = [this](std::shared_ptr<const RunOutline> newest, RankFacts facts) {
    auto tree = std::make_shared<const RankTree>(std::move(newest), std::move(facts), grouping_);
    if (picture.tree && picture.tree->grouping() != tree->grouping()) bands_.clear(picture);
    picture.tree = std::move(tree);
    changed_ = true;
  };
  plant(outline, first ? RankFacts{} : picture.tree->facts());
  const RankTree& tree = *picture.tree;
  if (outline->info.spans > 0 && !std::exchange(arranged_, true) && tree.traced() &&
      tree.ranks().size() <= kMostRanksExpandedAtFirst)
    for (const int rank : tree.ranks()) picture.arrangement.expanded.insert(RowKey::ofRank(rank));
  if (first) readNotes();
  redraw();
  facts_.submit([plant, outline = std::move(outline)](const RunReader& run, const std::stop_token& /*stop*/) {
    return [plant, outline, facts = rankFactsOf(run)] { plant(outline, facts); };
  });
}

bool TimelineBrowser::Session::update(double seconds) {
  for (RunWorker* worker : {&outlines_, &facts_, &counter_, &arrows_}) worker->deliver();
  if (!picture.tree) return false;
  sinceOutline_ += seconds;
  if (follows_ && picture.tree->outline().info.state == RunState::Running && !outlines_.busy() &&
      sinceOutline_ >= kSecondsBetweenOutlines)
    follow();

  const Selection& selection = view_.viewport().selection;
  if (selection.time != inspected_.time || selection.ranks != inspected_.ranks) {
    inspected_ = selection;
    inspector.inspect(picture.tree, selection);
  }
  if (inspector.update()) {
    picture.span = inspector.span();
    picture.spanLinks = inspector.links();
    changed_ = true;
  }
  finding_ = finding_ && inspector.busy();
  // The details of a span must not come up over it.
  const float height = view_.viewport().size.height;
  if (std::exchange(height_, height) > height && picture.span)
    keepInSight(picture.span->rank, picture.span->track, picture.span->depth);
  motion.advance(view_, seconds);
  updateArrows();
  changed_ |= bands_.update(picture, view_.viewport(), {pattern_, selection.microbatch});
  if (changed_) redraw();
  return motion.moving();
}

bool TimelineBrowser::Session::busy() const {
  return motion.moving() || inspector.busy() || bands_.busy() || outlines_.busy() || facts_.busy() ||
         counter_.busy() || arrows_.busy();
}

void TimelineBrowser::Session::redraw() {
  changed_ = false;
  view_.setChart(pictureChart(picture));
}

void TimelineBrowser::Session::click(const Click& click) {
  const Pick& pick = click.pick;
  const Selection now = view_.viewport().selection;
  if (const auto* pin = std::any_cast<PinRow>(&pick.item)) {
    togglePin(pin->key);
  } else if (const auto* row = std::any_cast<ExpandRow>(&pick.item)) {
    if (click.extends)
      select(now.extendedBy(pick.selection));
    else
      toggle(row->key);
  } else if (click.twice) {
    // The first click may have brought up the details, and so moved what is under the pointer.
    reveal(now);
  } else if (click.dragged && click.extends) {
    zoomTo(*pick.selection.time);
  } else if (click.extends) {
    select(now.extendedBy(pick.selection));
  } else if (const auto* place = std::any_cast<SpanPlace>(&pick.item)) {
    publish(pick.selection);
    goTo(*place, false);
  } else if (const auto* note = std::any_cast<Note>(&pick.item)) {
    publish(pick.selection);
    inspector.inspect(picture.tree, *note);
  } else {
    select(pick.selection);
  }
}

void TimelineBrowser::Session::select(const Selection& selection) {
  view_.setSelection(selection);
  if (browser_.onSelected) browser_.onSelected(selection);
}

void TimelineBrowser::Session::publish(Selection selection) {
  selection.microbatch = view_.viewport().selection.microbatch;
  inspected_ = selection;
  select(selection);
}

void TimelineBrowser::Session::setGrouping(Grouping grouping) {
  grouping_ = grouping;
  const RankTree& old = *picture.tree;
  picture.tree = std::make_shared<const RankTree>(old.sharedOutline(), old.facts(), grouping);
  const auto isGroup = [](const RowKey& key) { return key.kind == RowKey::Kind::Group; };
  std::erase_if(picture.arrangement.expanded, isGroup);
  std::erase_if(picture.arrangement.pinned, isGroup);
  // Few ranks are better seen all at once, under their headings.
  constexpr std::size_t kMostRanksListed = 16;
  if (picture.tree->ranks().size() <= kMostRanksListed)
    for (int index = 0; index < std::ssize(picture.tree->groups()); ++index)
      picture.arrangement.expanded.insert(RowKey::ofGroup(index));
  bands_.clear(picture);
  view_.setRowZoom(1);
  redraw();
  view_.scrollTo(0);
}

void TimelineBrowser::Session::toggle(const RowKey& row) {
  if (row.kind == RowKey::Kind::CriticalPath) return;
  const RowKey key = row.kind == RowKey::Kind::Ranks ? RowKey::ofRank(row.first) : row;
  // The heights of ranks may change, but this one stays where it was.
  const auto top = [&] {
    const RowLayout rows = layout();
    const Row* found = key.isOneRank() ? rows.rowOf(key.first) : nullptr;
    return found != nullptr && !found->pinned ? found->y : 0;
  };
  const float before = top();
  if (picture.arrangement.expanded.erase(key) == 0) picture.arrangement.expanded.insert(key);
  redraw();
  view_.scrollTo(view_.viewport().scroll + top() - before);
}

void TimelineBrowser::Session::togglePin(const RowKey& row) {
  if (std::erase(picture.arrangement.pinned, row) == 0) picture.arrangement.pinned.push_back(row);
  redraw();
}

void TimelineBrowser::Session::search(const std::string& text) {
  pattern_ = SpanPattern::parse(text);
  searchedRanks_ = inspector.span() ? std::vector<int>() : view_.viewport().selection.ranks;
  matches_.reset();
  counter_.cancel();
  if (pattern_.empty()) return;
  counter_.submit(
      [this, pattern = pattern_, ranks = searchedRanks_](const RunReader& run, const std::stop_token& stop) {
        return [this, count = SpanFinder(run, stop).count(pattern, ranks)] { matches_ = count; };
      });
}

void TimelineBrowser::Session::findNext(bool backwards) {
  if (pattern_.empty()) return;
  const TimelineFrame frame(picture, view_.viewport());
  SpanPlace from{backwards ? frame.endNs : frame.startNs, -1};
  if (const std::optional<SpanRow>& span = inspector.span();
      span && frame.touches(span->startNs, span->startNs + span->durNs))
    from = SpanPlace::of(*span);
  const auto locate = [from, backwards, pattern = pattern_, ranks = searchedRanks_](
                          const RunReader& run, const std::stop_token& stop) {
    return SpanFinder(run, stop).next(pattern, ranks, from, backwards);
  };
  finding_ = true;
  inspector.inspect(picture.tree, locate, [this](const std::optional<SpanRow>& span) {
    finding_ = false;
    if (!span) return;
    publish(selectionOf(*span));
    bringIntoSight(*span);
  });
}

std::string TimelineBrowser::Session::status() const {
  if (pattern_.empty()) return showsArrows && tooManyArrows_ ? "Too many arrows here; zoom in" : "";
  if (finding_) return "Searching…";
  if (!matches_) return counter_.busy() ? "Counting…" : "";
  return fmt::format("{} match{}{}", *matches_ == 0 ? "No" : groupedDigits(*matches_),
                     *matches_ > 1 ? "es" : "",
                     searchedRanks_.empty() ? "" : " in " + ranksText(searchedRanks_));
}

void TimelineBrowser::Session::goTo(const SpanPlace& place, bool intoSight) {
  const auto locate = [place](const RunReader& run, const std::stop_token& stop) {
    return SpanFinder(run, stop).at(place);
  };
  inspector.inspect(picture.tree, locate, [this, intoSight](const std::optional<SpanRow>& span) {
    if (!span || !intoSight) return;
    publish(selectionOf(*span));
    bringIntoSight(*span);
  });
}

void TimelineBrowser::Session::goTo(const Note& note) {
  publish(selectionOf(note));
  inspector.inspect(picture.tree, note);
  reveal(selectionOf(note));
}

void TimelineBrowser::Session::bringIntoSight(const SpanRow& span) {
  constexpr double kFewestPixels = 3, kNewPixels = 60;
  const RankTree& tree = *picture.tree;
  const TrackRow* track = tree.track(span.rank, span.track);
  const bool idle = span.category == "idle";
  const bool inSummary =
      idle || (track != nullptr && !tree.traced() && span.depth == 0 && isWork(span.category) &&
               std::ranges::count(tree.summaryTracksOf(span.rank), span.track) > 0);
  if (!inSummary) picture.arrangement.expanded.insert(RowKey::ofRank(span.rank));
  if (span.depth >= kTracedDepths) picture.arrangement.expanded.insert(RowKey::ofLane(span.rank, span.track));
  scrollTo(span.rank, span.track, span.depth);

  // The zoom stays as it is while that shows the span.
  const Range now = view_.window();
  const double low = tree.outline().onAxis(span.startNs), length = static_cast<double>(span.durNs);
  const double width = layout().plot.width;
  double shown = now.length();
  if (length > shown) shown = 1.5 * length;
  if (length > 0 && length / shown * width < kFewestPixels) shown = length * width / kNewPixels;
  motion.stop();
  if (shown != now.length() || low < now.low || low + length > now.high)
    view_.show({low + (length - shown) / 2, low + (length + shown) / 2});
}

void TimelineBrowser::Session::scrollTo(int rank, TrackId track, int depth) {
  if (const int group = picture.tree->groupOf(rank); group >= 0)
    picture.arrangement.expanded.insert(RowKey::ofGroup(group));
  if (const RowLayout rows = layout(); rows.rowOf(rank) != nullptr && !rows.rowOf(rank)->key.isOneRank())
    view_.setRowZoom(rows.rowZoomLimit / 3);
  redraw();
  keepInSight(rank, track, depth);
}

void TimelineBrowser::Session::keepInSight(int rank, TrackId track, int depth) {
  const RowLayout rows = layout();
  const Row* row = rows.rowOf(rank, track, depth);
  if (row != nullptr && !row->pinned &&
      (row->y < rows.scrollArea.y || row->y + row->height > rows.scrollArea.bottom()))
    view_.scrollTo(view_.viewport().scroll + row->y - rows.scrollArea.center().y);
}

void TimelineBrowser::Session::zoomTo(TimeRange time) {
  motion.stop();
  view_.show({picture.tree->outline().onAxis(time.startNs), picture.tree->outline().onAxis(time.endNs)});
}

void TimelineBrowser::Session::reveal(const Selection& selection) {
  motion.stop();
  if (const std::optional<TimeRange>& time = selection.time)
    zoomTo({time->startNs - time->durNs() / 4, time->endNs + time->durNs() / 4});
  else if (const auto window =
               selection.steps ? picture.tree->outline().windowOf(*selection.steps) : std::nullopt)
    view_.show(*window);
  if (const std::optional<SpanRow>& span = inspector.span();
      span && selectionOf(*span).time == selection.time)
    scrollTo(span->rank, span->track, span->depth);
  else if (!selection.ranks.empty())
    scrollTo(selection.ranks.front());
}

void TimelineBrowser::Session::goToStep(int offset) {
  const RunOutline& outline = picture.tree->outline();
  if (outline.steps.empty()) return;
  const Range now = view_.window();
  const double middle = (now.low + now.high) / 2;
  const auto here = std::ranges::partition_point(
      outline.steps, [&](const StepRow& step) { return outline.onAxis(step.endNs) <= middle; });
  const auto index =
      std::clamp<std::ptrdiff_t>(here - outline.steps.begin() + offset, 0, std::ssize(outline.steps) - 1);
  const std::int64_t step = outline.steps[static_cast<std::size_t>(index)].step;
  reveal({.steps = StepRange{step, step}});
}

void TimelineBrowser::Session::readNotes() {
  try {
    picture.notes = RunNotes(file, picture.tree->outline().info.createdNs).read();
  } catch (const std::exception& error) {
    fail(error.what());
  }
  picture.arrangement.noteRuler = !picture.notes.empty();
}

bool TimelineBrowser::Session::saveNote(const std::string& text) {
  const Selection selection = view_.viewport().selection;
  const TimelineFrame frame(picture, view_.viewport());
  const RunOutline& outline = picture.tree->outline();
  TimeRange time = selection.time.value_or(TimeRange{frame.startNs, frame.endNs});
  if (const auto steps =
          !selection.time && selection.steps ? outline.windowOf(*selection.steps) : std::nullopt)
    time = {outline.originNs + std::llround(steps->low), outline.originNs + std::llround(steps->high)};
  const std::optional<Note> old = inspector.note();
  Note note = old.value_or(
      Note{time.startNs, time.endNs, selection.ranks.size() == 1 ? selection.ranks.front() : -1});
  note.text = text;
  try {
    const RunNotes notes(file, outline.info.createdNs);
    if (!text.empty()) notes.add(note);
    if (old && *old != note) notes.remove(*old);
  } catch (const std::exception& error) {
    fail(error.what());
    return false;
  }
  readNotes();
  if (old && text.empty()) select({});
  if (old && !text.empty()) inspector.inspect(picture.tree, note);
  redraw();
  return true;
}

void TimelineBrowser::Session::updateArrows() {
  if (!showsArrows) {
    arrows_.cancel();
    arrowQuery_.reset();
    changed_ |= std::exchange(picture.allLinks, nullptr) != nullptr;
    return;
  }
  if (motion.moving()) return;
  const TimelineFrame frame(picture, view_.viewport());
  const std::int64_t extraNs = (frame.endNs - frame.startNs) / 4;
  ArrowQuery query{.time = {frame.startNs - extraNs, frame.endNs + extraNs},
                   .revision = frame.tree.outline().info.revision};
  // A collapsed group is stood for by its first rank, which by stage makes one pipeline.
  for (const Row* row : frame.layout.visible(frame.layout.plot.height)) {
    const std::span<const int> ranks = frame.tree.ranksOf(row->key);
    if (!ranks.empty()) query.ranks.push_back(ranks.front());
  }
  std::ranges::sort(query.ranks);
  query.ranks.erase(std::ranges::unique(query.ranks).begin(), query.ranks.end());
  if (query == arrowQuery_ || query.ranks.empty()) return;
  arrowQuery_ = query;
  arrows_.submit([this, query](const RunReader& run, const std::stop_token& stop) {
    auto found =
        SpanFinder(run, stop).linksIn(query.ranks, query.time.startNs, query.time.endNs, kMostLinkedSpans);
    return
        [this, links = found ? std::make_shared<const std::vector<SpanLink>>(std::move(*found)) : nullptr] {
          picture.allLinks = links;
          tooManyArrows_ = !links;
          changed_ = true;
        };
  });
}

}  // namespace weft
