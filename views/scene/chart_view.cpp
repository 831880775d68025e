#include "views/scene/chart_view.h"

#include <algorithm>
#include <cmath>

#include "views/scene/marks.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kScrollBarWidth = 10, kScrollPerNotch = 48, kClickSlack = 3;
constexpr double kZoomPerNotch = 1.3;

Range fitted(Range window, const Domain& domain) {
  const double length = std::min(std::max(window.length(), domain.narrowest), domain.whole.length());
  const double low = std::max(std::min(window.low, domain.whole.high - length), domain.whole.low);
  return {low, low + length};
}

void addScrollBar(Scene& overlay, const Scene& scene, float scroll) {
  const Box& plot = scene.plot;
  const float height = std::max(plot.height * plot.height / (plot.height + scene.scrollRange), 20.0F);
  const float top = plot.y + (plot.height - height) * std::min(scroll / scene.scrollRange, 1.0F);
  overlay.shapes.push_back({{scene.size.width - 8, top, 6, height}, Ink::Axis});
}

void addTooltip(Scene& overlay, const HitArea& hit, Point pointer) {
  constexpr float kPadding = 7, kGap = 14;
  const Size room = overlay.size;
  std::vector<std::string> lines =
      wrapped(hit.tooltip(), std::min(room.width * 0.85F - 2 * kPadding, 380.0F));
  lines.resize(std::min(lines.size(), static_cast<std::size_t>(room.height / kLineHeight)));
  const auto weightOf = [](std::size_t line) { return line == 0 ? Weight::Bold : Weight::Regular; };
  Box box{0, 0, 0, kLineHeight * static_cast<float>(lines.size()) + kPadding};
  for (std::size_t i = 0; i < lines.size(); ++i)
    box.width = std::max(box.width, std::ceil(textWidth(lines[i], weightOf(i))) + 2 * kPadding);
  const bool fitsRight = pointer.x + kGap + box.width <= room.width;
  box.x = std::round(std::max(fitsRight ? pointer.x + kGap : pointer.x - kGap - box.width, 0.0F));
  box.y = std::round(std::max(std::min(pointer.y + kGap, room.height - box.height), 0.0F));

  overlay.shapes.push_back({hit.box, Ink::Text, Fill::Outline});
  overlay.shapes.push_back({box, Ink::Panel});
  overlay.shapes.push_back({box, Ink::Axis, Fill::Outline});
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const float y = box.y + kPadding / 2 + kLineHeight * (static_cast<float>(i) + 0.5F);
    overlay.labels.push_back({{box.x + kPadding, y}, lines[i], Ink::Text, Align::Left, weightOf(i)});
  }
}

}  // namespace

void ChartView::setChart(ChartPtr chart) {
  invalidate();
  chart_ = std::move(chart);
  domain_ = chart_ ? chart_->domain() : std::nullopt;
  if (!domain_)
    following_ = true;
  else
    viewport_.window = fitted(following_ ? domain_->latest : viewport_.window, *domain_);
}

void ChartView::resize(Size size) {
  if (size == viewport_.size) return;
  viewport_.size = size;
  invalidate();
}

void ChartView::show(Range window) {
  if (!domain_) return;
  viewport_.window = fitted(window, *domain_);
  following_ = false;
  invalidate();
  if (onMoved) onMoved();
}

void ChartView::move(Move move) {
  const Range now = window();
  const double stride = now.length() / 8;
  switch (move) {
    case Move::ZoomIn: zoom(1 / kZoomPerNotch, 0.5); break;
    case Move::ZoomOut: zoom(kZoomPerNotch, 0.5); break;
    case Move::Left: show({now.low - stride, now.high - stride}); break;
    case Move::Right: show({now.low + stride, now.high + stride}); break;
    case Move::Up: scrollTo(viewport_.scroll - kScrollPerNotch); break;
    case Move::Down: scrollTo(viewport_.scroll + kScrollPerNotch); break;
    case Move::TallerRows: zoomRows(1, 0); break;
    case Move::ShorterRows: zoomRows(-1, 0); break;
    case Move::ShowAll: show(domain_.value_or(Domain{}).whole); break;
    case Move::FollowLatest:
      following_ = true;
      setChart(chart_);
      if (onMoved) onMoved();
      break;
  }
}

void ChartView::wheel(Point at, const MouseState& state) {
  const Box plot = scene().plot;
  const float notches = state.wheelNotches;
  if (state.control)
    zoomRows(notches, std::max(at.y - plot.y, 0.0F));
  else if (state.shift || !domain_ || !plot.contains(at))
    scrollTo(viewport_.scroll - notches * kScrollPerNotch);
  else if (onWheelZoom)
    onWheelZoom(std::pow(kZoomPerNotch, -notches), (at.x - plot.x) / plot.width);
  else
    zoom(std::pow(kZoomPerNotch, -notches), (at.x - plot.x) / plot.width);
}

void ChartView::mouse(const MouseState& state) {
  pointer_ = state.at;
  if (state.at && state.down && !drag_) press(state);
  if (drag_ && state.twice) drag_->twice = true;
  if (state.at) dragTo(*state.at);
  if (!state.down) release();
  if (state.at && state.wheelNotches != 0) wheel(*state.at, state);
  const bool hadTooltip = std::exchange(tooltipShown_, state.at && hitAt(*state.at));
  changed_ = changed_ || hadTooltip || tooltipShown_;
}

std::optional<HitArea> ChartView::hitAt(Point point) {
  if (const HitArea* listed = scene().hitAt(point)) return *listed;
  return chart_ ? chart_->hitAt(viewport_, point) : std::nullopt;
}

void ChartView::invalidate() {
  scene_.reset();
  changed_ = true;
}

void ChartView::press(const MouseState& state) {
  const Scene& shown = scene();
  const Point at = *state.at;
  Drag::Kind kind = Drag::Kind::Pan;
  if (shown.scrollRange > 0 && at.x >= viewport_.size.width - kScrollBarWidth)
    kind = Drag::Kind::ScrollBar;
  else if (shown.brush && (state.shift || shown.ruler.contains(at)))
    kind = Drag::Kind::Brush;
  drag_ = Drag{kind, at, at, viewport_.window, viewport_.scroll, state.control};
}

void ChartView::release() {
  const std::optional<Drag> drag = std::exchange(drag_, std::nullopt);
  if (!drag || drag->kind == Drag::Kind::ScrollBar) return;
  Click click{.at = drag->from, .extends = drag->extends, .dragged = drag->moved};
  if (drag->moved) {
    if (drag->kind != Drag::Kind::Brush) return;
    changed_ = true;
    const Box box = brushed(*drag);
    if (!scene().brush || box.width < 0 || box.height < 0) return;
    click.pick.selection = scene().brush(box);
  } else {
    click.twice = drag->twice;
    if (const auto hit = hitAt(drag->from); hit && hit->pick) click.pick = hit->pick();
  }
  if (onClicked) onClicked(click);
}

Box ChartView::brushed(const Drag& drag) {
  const Scene& shown = scene();
  Box box{std::min(drag.from.x, drag.to.x), shown.plot.y, std::abs(drag.to.x - drag.from.x),
          shown.plot.height};
  if (shown.brushesRows && !shown.ruler.contains(drag.from)) {
    box.y = std::min(drag.from.y, drag.to.y);
    box.height = std::abs(drag.to.y - drag.from.y);
  }
  return box.clippedTo(shown.plot);
}

const Scene& ChartView::scene() {
  if (!scene_) {
    scene_ = chart_ ? chart_->draw(viewport_) : Scene{.size = viewport_.size};
    if (viewport_.scroll > scene_->scrollRange) {
      viewport_.scroll = scene_->scrollRange;
      if (chart_) scene_ = chart_->draw(viewport_);
    }
  }
  return *scene_;
}

Scene ChartView::overlay() {
  const Scene& base = scene();
  Scene overlay{.size = base.size};
  if (base.scrollRange > 0) addScrollBar(overlay, base, viewport_.scroll);
  if (drag_ && drag_->moved) {
    if (const Box box = brushed(*drag_); drag_->kind == Drag::Kind::Brush && !box.empty())
      addSelectionBand(overlay, box.x, box.right(), box);
  } else if (const auto hit = pointer_ ? hitAt(*pointer_) : std::nullopt; hit && hit->tooltip) {
    addTooltip(overlay, *hit, *pointer_);
  }
  return overlay;
}

void ChartView::zoom(double factor, double pivot) {
  if (!domain_) return;
  const Range now = window();
  const double length = std::max(now.length() * factor, domain_->narrowest);
  const double low = now.low + (now.length() - length) * pivot;
  show({low, low + length});
}

void ChartView::scrollTo(float scroll) {
  scroll = std::round(std::clamp(scroll, 0.0F, scene().scrollRange));
  if (scroll == viewport_.scroll) return;
  viewport_.scroll = scroll;
  invalidate();
  if (onMoved) onMoved();
}

void ChartView::setRowZoom(float rowZoom) {
  if (std::exchange(viewport_.rowZoom, rowZoom) == rowZoom) return;
  invalidate();
  if (onMoved) onMoved();
}

void ChartView::setSelection(Selection selection) {
  if (selection == viewport_.selection) return;
  viewport_.selection = std::move(selection);
  invalidate();
}

void ChartView::zoomRows(float notches, float pivotY) {
  if (!chart_) return;
  const float before = viewport_.rowZoom, limit = std::max(chart_->rowZoomLimit(viewport_.size), 1.0F);
  viewport_.rowZoom = std::clamp(before * std::pow(1.5F, notches), 1.0F, limit);
  viewport_.scroll =
      std::max(std::round((viewport_.scroll + pivotY) * viewport_.rowZoom / before - pivotY), 0.0F);
  invalidate();
  if (onMoved) onMoved();
}

void ChartView::dragTo(Point at) {
  if (!drag_) return;
  const float dx = at.x - drag_->from.x, dy = at.y - drag_->from.y;
  drag_->moved = drag_->moved || std::hypot(dx, dy) > kClickSlack;
  const Box plot = scene().plot;
  if (!drag_->moved || plot.empty()) return;
  drag_->to = at;
  const Drag drag = *drag_;
  if (drag.kind == Drag::Kind::Brush) {
    changed_ = true;
    return;
  }
  if (drag.kind == Drag::Kind::ScrollBar) {
    scrollTo(drag.scroll + dy * (plot.height + scene().scrollRange) / plot.height);
    return;
  }
  scrollTo(drag.scroll - dy);
  // Scrolling through ranks with an unsteady hand should not end following.
  if (following_ && std::abs(dx) <= std::max(kClickSlack, std::abs(dy))) return;
  const double shift = -dx / plot.width * drag.window.length();
  const Range target{drag.window.low + shift, drag.window.high + shift};
  if (domain_ && fitted(target, *domain_) != window()) show(target);
}

}  // namespace weft
