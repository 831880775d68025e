#include "views/qt/chart_widget.h"

#include <QGuiApplication>
#include <QKeyEvent>
#include <QOffscreenSurface>
#include <QOpenGLContext>

#include "views/qt/chart_surface.h"

namespace weft {
namespace {

constexpr float kTurnPerNotch = static_cast<int>(QWheelEvent::DefaultDeltasPerStep);

std::optional<Move> moveOfKey(int key) {
  switch (key) {
    case Qt::Key_W:
    case Qt::Key_Plus:
    case Qt::Key_Equal: return Move::ZoomIn;
    case Qt::Key_S:
    case Qt::Key_Minus: return Move::ZoomOut;
    case Qt::Key_A:
    case Qt::Key_Left: return Move::Left;
    case Qt::Key_D:
    case Qt::Key_Right: return Move::Right;
    case Qt::Key_Up: return Move::Up;
    case Qt::Key_Down: return Move::Down;
    case Qt::Key_E: return Move::TallerRows;
    case Qt::Key_Q: return Move::ShorterRows;
    case Qt::Key_Home: return Move::ShowAll;
    case Qt::Key_End:
    case Qt::Key_F: return Move::FollowLatest;
    default: return std::nullopt;
  }
}

MouseState mouseStateOf(const QSinglePointEvent& event) {
  return {Point{static_cast<float>(event.position().x()), static_cast<float>(event.position().y())},
          event.buttons().testFlag(Qt::LeftButton),
          event.modifiers().testFlag(Qt::ShiftModifier),
          event.modifiers().testFlag(Qt::ControlModifier),
          0,
          event.type() == QEvent::MouseButtonDblClick};
}

}  // namespace

Renderer bestRenderer() {
  // These platforms may offer a context, but cannot put it in a widget.
  if (QStringList{"offscreen", "minimal", "vnc", "linuxfb"}.contains(QGuiApplication::platformName()))
    return Renderer::Raster;
  QOpenGLContext context;
  if (!context.create() || context.format().majorVersion() < 2) return Renderer::Raster;
  QOffscreenSurface surface;
  surface.create();
  if (!context.makeCurrent(&surface)) return Renderer::Raster;
  context.doneCurrent();
  return Renderer::ImGui;
}

ChartWidget::ChartWidget(Renderer renderer, QWidget* parent)
    : QWidget(parent),
      surface_(renderer == Renderer::ImGui ? makeImGuiSurface(view_, this) : makeRasterSurface(view_, this)) {
  surface_->widget().setAttribute(Qt::WA_TransparentForMouseEvents);
  setMouseTracking(true);
  setFocusPolicy(Qt::WheelFocus);
  setMinimumSize(220, 120);
  // Queued, so that no listener changes the chart in the middle of a frame.
  view_.onMoved = [this] { QMetaObject::invokeMethod(this, &ChartWidget::moved, Qt::QueuedConnection); };
  view_.onClicked = [this](const Click& click) {
    QMetaObject::invokeMethod(this, [this, click] { emit clicked(click); }, Qt::QueuedConnection);
  };
}

void ChartWidget::setChart(ChartPtr chart) {
  if (chart == view_.chart()) return;
  view_.setChart(std::move(chart));
  repaintIfChanged();
}

void ChartWidget::setTheme(Theme theme) {
  surface_->theme = theme;
  surface_->widget().update();
}

void ChartWidget::showRange(Range window) {
  view_.show(window);
  repaintIfChanged();
}

void ChartWidget::moveView(Move move) {
  view_.move(move);
  repaintIfChanged();
}

void ChartWidget::scrollTo(float scroll) {
  view_.scrollTo(scroll);
  repaintIfChanged();
}

void ChartWidget::setRowZoom(float rowZoom) {
  view_.setRowZoom(rowZoom);
  repaintIfChanged();
}

void ChartWidget::setSelection(const Selection& selection) {
  view_.setSelection(selection);
  repaintIfChanged();
}

Viewport ChartWidget::viewport() const {
  Viewport viewport = view_.viewport();
  viewport.size = {static_cast<float>(width()), static_cast<float>(height())};
  return viewport;
}

bool ChartWidget::event(QEvent* event) {
  switch (event->type()) {
    case QEvent::MouseButtonPress:
    case QEvent::MouseButtonDblClick:
    case QEvent::MouseButtonRelease:
    case QEvent::MouseMove: passMouse(mouseStateOf(*static_cast<QMouseEvent*>(event))); return true;
    case QEvent::Leave: passMouse({}); return true;
    default: return QWidget::event(event);
  }
}

void ChartWidget::keyPressEvent(QKeyEvent* event) {
  const std::optional<Move> move = moveOfKey(event->key());
  if (move && !event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier))
    moveView(*move);
  else
    QWidget::keyPressEvent(event);
}

void ChartWidget::wheelEvent(QWheelEvent* event) {
  MouseState state = mouseStateOf(*event);
  const QPoint turn = event->angleDelta();
  if (std::abs(turn.x()) > std::abs(turn.y()) && !state.shift) {
    const Range now = view_.window();
    const double shift = -now.length() / 8 * turn.x() / kTurnPerNotch;
    showRange({now.low + shift, now.high + shift});
    return;
  }
  // Some systems turn Shift with the wheel into a sideways turn.
  state.wheelNotches = static_cast<float>(turn.y() != 0 ? turn.y() : turn.x()) / kTurnPerNotch;
  passMouse(state);
}

void ChartWidget::resizeEvent(QResizeEvent* /*event*/) {
  view_.resize({static_cast<float>(width()), static_cast<float>(height())});
  surface_->widget().resize(size());
  emit resized();
}

void ChartWidget::passMouse(const MouseState& state) {
  view_.mouse(state);
  repaintIfChanged();
}

void ChartWidget::repaintIfChanged() {
  if (view_.takeChanged()) surface_->widget().update();
}

}  // namespace weft
