#include "views/qt/file_kind.h"

#include <QFile>
#include <QFileInfo>
#include <QRegularExpression>
#include <QtEndian>

#include "storage/run/schema.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

/// Goes by the header alone, so that a locked, damaged or newer run is refused as a run, and without delay.
bool marksARun(const QByteArray& head) {
  constexpr int kApplicationIdAt = 68;
  return head.size() >= kApplicationIdAt + 4 &&
         qFromBigEndian<qint32>(head.constData() + kApplicationIdAt) == kRunApplicationId;
}

}  // namespace

FileKind kindOfFile(const std::filesystem::path& file) {
  const QFileInfo info(qtPath(file));
  const QString suffix = info.suffix().toLower();
  if (info.isDir()) return FileKind::Trace;
  if (suffix == "weft") return FileKind::Run;
  QFile content(info.filePath());
  if (suffix == "toml" || !info.isFile() || !content.open(QFile::ReadOnly)) return FileKind::Job;
  const QByteArray head = content.read(256);
  if (head.startsWith("SQLite format 3")) return marksARun(head) ? FileKind::Run : FileKind::Trace;
  // What no TOML file starts with: JSON, gzip, zstd, a pickle, or other binary data.
  const QRegularExpression foreign(R"(^(\xef\xbb\xbf)?\s*(\[\s*)?\{|^\x1f\x8b|^\x28\xb5|^\x80|\x00)");
  const bool trace =
      suffix == "json" || suffix == "nsys-rep" || foreign.match(QString::fromLatin1(head)).hasMatch();
  return trace ? FileKind::Trace : FileKind::Job;
}

}  // namespace weft
