#include "views/qt/scene_painter.h"

#include <QPainter>
#include <map>

namespace weft {
namespace {

QColor fadedColorOf(Ink ink, Theme theme, float opacity) {
  QColor color = qtColorOf(ink, theme);
  color.setAlphaF(opacity);
  return color;
}

QBrush hatchBrush(QColor color, qreal pixelRatio) {
  const int side = qRound(kHatchPeriod * pixelRatio);
  QImage tile(side, side, QImage::Format_ARGB32_Premultiplied);
  QColor tint = color;
  tint.setAlphaF(kHatchTint);
  tile.fill(tint);
  QPainter painter(&tile);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(QPen(color, 1.2 * pixelRatio));
  for (const int sum : {0, side, 2 * side}) painter.drawLine(-side, sum + side, 2 * side, sum - 2 * side);
  painter.end();
  tile.setDevicePixelRatio(pixelRatio);
  return tile;
}

void paintShapes(QPainter& painter, const Scene& scene, Theme theme) {
  std::map<Ink, QBrush> hatches;
  for (const Shape& shape : scene.shapes) {
    const QRectF box(shape.box.x, shape.box.y, shape.box.width, shape.box.height);
    const QColor color = fadedColorOf(shape.ink, theme, shape.opacity);
    switch (shape.fill) {
      case Fill::Solid: painter.fillRect(box, color); break;
      case Fill::Outline:
        painter.setPen(color);
        painter.drawRect(box.adjusted(0, 0, -1, -1));
        break;
      case Fill::Hatched:
        if (!hatches.contains(shape.ink))
          hatches[shape.ink] = hatchBrush(qtColorOf(shape.ink, theme), painter.device()->devicePixelRatio());
        painter.setOpacity(shape.opacity);
        painter.fillRect(box, hatches[shape.ink]);
        painter.setOpacity(1);
        break;
    }
  }
}

void paintLabels(QPainter& painter, const Scene& scene, Theme theme) {
  // Left alone, a name in a right-to-left script is ordered one way on a widget and another on an image.
  painter.setLayoutDirection(Qt::LeftToRight);
  QFont font("DejaVu Sans");
  font.setPixelSize(static_cast<int>(kFontPixels));
  for (const Label& label : scene.labels) {
    font.setBold(label.weight == Weight::Bold);
    painter.setFont(font);
    painter.setPen(qtColorOf(label.ink, theme));
    const QString text = QString::fromStdString(label.text);
    const QFontMetricsF metrics(font);
    const qreal x = label.at.x - metrics.horizontalAdvance(text) * static_cast<int>(label.align) / 2;
    painter.drawText(QPointF(x, label.at.y + (metrics.ascent() - metrics.descent()) / 2), text);
  }
}

}  // namespace

QColor qtColorOf(Ink ink, Theme theme) {
  const Rgb color = colorOf(ink, theme);
  return {color.red, color.green, color.blue};
}

void paintScene(QPainter& painter, const Scene& scene, Theme theme) {
  painter.save();
  paintShapes(painter, scene, theme);
  painter.setRenderHint(QPainter::Antialiasing);
  for (const Polygon& polygon : scene.polygons) {
    QPolygonF points;
    for (const Point& point : polygon.points) points << QPointF(point.x, point.y);
    painter.setPen(Qt::NoPen);
    painter.setBrush(fadedColorOf(polygon.ink, theme, polygon.opacity));
    painter.drawConvexPolygon(points);
  }
  for (const Polyline& line : scene.lines) {
    // Round caps would overlap, which shows where they are faint.
    painter.setPen(QPen(fadedColorOf(line.ink, theme, line.opacity), line.width, Qt::SolidLine,
                        line.opacity < 1 ? Qt::FlatCap : Qt::RoundCap));
    // Stroking a long jagged path as a whole takes time that grows with the square of its length.
    for (std::size_t i = 1; i < line.points.size(); ++i)
      painter.drawLine(
          QLineF(line.points[i - 1].x, line.points[i - 1].y, line.points[i].x, line.points[i].y));
  }
  paintLabels(painter, scene, theme);
  painter.restore();
}

}  // namespace weft
