#include "views/qt/report_painter.h"

#include <QBuffer>
#include <QPainter>
#include <QPdfWriter>
#include <cerrno>
#include <fstream>

#include "views/qt/scene_painter.h"
#include "views/qt/widgets.h"
#include "views/report/sheets.h"

namespace weft {
namespace {

constexpr int kPngPixelRatio = 2;

void paintSheet(QPainter& painter, const Sheet& sheet, Theme theme) {
  painter.fillRect(QRectF(0, 0, sheet.size.width + 1, sheet.size.height + 1),
                   qtColorOf(Ink::Background, theme));
  for (const PlacedScene& part : sheet.parts) {
    painter.save();
    painter.translate(part.at.x, part.at.y);
    painter.scale(part.scale, part.scale);
    paintScene(painter, part.scene, theme);
    painter.restore();
  }
}

bool paintPdf(const std::vector<Sheet>& pages, const std::string& title, Theme theme, QIODevice& out) {
  QPdfWriter pdf(&out);
  pdf.setTitle(qtText(title));
  pdf.setCreator("Weft");
  pdf.setPageLayout({QPageSize(QPageSize::A4), QPageLayout::Landscape, {}});
  QPainter painter(&pdf);
  const qreal scale = static_cast<qreal>(pdf.width()) / pages.front().size.width;
  painter.scale(scale, scale);
  for (const Sheet& page : pages) {
    if (&page != &pages.front()) pdf.newPage();
    paintSheet(painter, page, theme);
  }
  return painter.end();
}

bool paintPng(const Sheet& sheet, Theme theme, QIODevice& out) {
  QImage image(QSizeF(sheet.size.width, sheet.size.height).toSize() * kPngPixelRatio, QImage::Format_RGB32);
  image.setDevicePixelRatio(kPngPixelRatio);
  QPainter painter(&image);
  paintSheet(painter, sheet, theme);
  return painter.end() && image.save(&out, "PNG");
}

}  // namespace

void paintReportFile(const std::vector<Sheet>& sheets, const std::string& title, Theme theme,
                     const std::filesystem::path& file) {
  // In memory first, since QPdfWriter does not notice a full disk.
  QBuffer bytes;
  bytes.open(QIODevice::WriteOnly);
  const bool painted = reportFormatOf(file) == ReportFormat::Pdf ? paintPdf(sheets, title, theme, bytes)
                                                                 : paintPng(sheets.front(), theme, bytes);
  std::ofstream out(file, std::ios::binary);
  out.write(bytes.data().constData(), bytes.data().size());
  out.close();
  if (!painted || !out)
    throw std::runtime_error("Cannot write " + file.filename().string() + ": " +
                             (painted ? std::generic_category().message(errno) : "it could not be painted") +
                             ".");
}

}  // namespace weft
