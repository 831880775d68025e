#include "views/qt/chart_surface.h"

#include <QOpenGLPaintDevice>
#include <QOpenGLWidget>
#include <QPainter>

#include "views/imgui/imgui_canvas.h"
#include "views/qt/gl_renderer.h"
#include "views/qt/scene_painter.h"

namespace weft {
namespace {

class ImGuiSurface final : public QOpenGLWidget, public ChartSurface {
public:
  ImGuiSurface(ChartView& view, QWidget* parent) : QOpenGLWidget(parent), view_(view) {}
  ~ImGuiSurface() override {
    disconnect(contextEnding_);
    dropRenderer();
  }

  QWidget& widget() override { return *this; }

private:
  // Floating a dock gives the widget a new context.
  void initializeGL() override {
    contextEnding_ =
        connect(context(), &QOpenGLContext::aboutToBeDestroyed, this, [this] { dropRenderer(); });
  }

  void paintGL() override {
    const auto pixelRatio = static_cast<float>(devicePixelRatio());
    if (!canvas_ || canvas_->pixelRatio() != pixelRatio) {
      canvas_ = std::make_unique<ImGuiCanvas>(pixelRatio);
      renderer_.reset();
    }
    if (!renderer_) renderer_ = std::make_unique<GlRenderer>(canvas_->fontAtlas());
    renderer_->render(
        canvas_->frame(view_, {static_cast<float>(width()), static_cast<float>(height())}, theme));
    writeOtherScripts();
  }

  /// Dear ImGui neither finds fallback fonts nor shapes text, so Qt writes what its atlas lacks.
  void writeOtherScripts() {
    const auto unwritten = [this](const Scene& scene) {
      Scene rest;
      for (const Label& label : scene.labels)
        if (!canWrite(canvas_->fonts(), label)) rest.labels.push_back(label);
      return rest;
    };
    const Scene overlay = view_.overlay(), under = unwritten(view_.scene()), over = unwritten(overlay);
    if (under.labels.empty() && over.labels.empty()) return;
    QRegion uncovered = rect();
    for (const Shape& shape : overlay.shapes)
      if (shape.fill == Fill::Solid && shape.opacity == 1)
        uncovered -= QRectF(shape.box.x, shape.box.y, shape.box.width, shape.box.height).toRect();
    QImage image(size() * devicePixelRatio(), QImage::Format_ARGB32_Premultiplied);
    image.setDevicePixelRatio(devicePixelRatio());
    image.fill(Qt::transparent);
    QPainter writer(&image);
    paintScene(writer, over, theme);
    writer.setClipRegion(uncovered);
    paintScene(writer, under, theme);
    writer.end();
    // A painter on the widget itself would be sent elsewhere while the window is grabbed.
    QOpenGLPaintDevice device(image.size());
    device.setDevicePixelRatio(devicePixelRatio());
    QPainter(&device).drawImage(0, 0, image);
  }

  void dropRenderer() {
    makeCurrent();
    renderer_.reset();
    doneCurrent();
  }

  ChartView& view_;
  std::unique_ptr<ImGuiCanvas> canvas_;
  std::unique_ptr<GlRenderer> renderer_;
  QMetaObject::Connection contextEnding_;
};

class RasterSurface final : public QWidget, public ChartSurface {
public:
  RasterSurface(ChartView& view, QWidget* parent) : QWidget(parent), view_(view) {
    setAttribute(Qt::WA_OpaquePaintEvent);
  }

  QWidget& widget() override { return *this; }

private:
  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    painter.fillRect(rect(), qtColorOf(Ink::Background, theme));
    paintScene(painter, view_.scene(), theme);
    paintScene(painter, view_.overlay(), theme);
  }

  ChartView& view_;
};

}  // namespace

ChartSurface* makeImGuiSurface(ChartView& view, QWidget* parent) { return new ImGuiSurface(view, parent); }
ChartSurface* makeRasterSurface(ChartView& view, QWidget* parent) { return new RasterSurface(view, parent); }

}  // namespace weft
