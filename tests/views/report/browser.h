#pragma once
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QPointF>
#include <QProcess>
#include <QTemporaryDir>
#include <QUrl>
#include <stdexcept>

#include "tests/support/programs.h"

namespace weft {

/// A real Chromium with no network, driven through its DevTools pipe. Its input events take the path of a
/// person's.
class Browser {
public:
  Browser() {
    process_.start("sh", {"-c", "exec chromium \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1", "sh",
                          "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                          "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
                          "--user-data-dir=" + profile_.path()});
    const QJsonValue target = call("Target.createTarget", {{"url", "about:blank"}})["targetId"];
    session_ =
        call("Target.attachToTarget", {{"targetId", target}, {"flatten", true}})["sessionId"].toString();
    call("Emulation.setDeviceMetricsOverride",
         {{"width", 1280}, {"height", 900}, {"deviceScaleFactor", 1}, {"mobile", false}});
    for (const char* domain : {"Runtime.enable", "Log.enable"}) call(domain);
  }
  ~Browser() {
    process_.closeWriteChannel();
    process_.waitForFinished();
  }

  /// Opens a report, and scrolls to its timeline once that is ready.
  void open(const std::string& file) {
    const QString url = QUrl::fromLocalFile(QString::fromStdString(file)).toString(QUrl::FullyEncoded);
    call("Page.navigate", {{"url", url}});
    if (!eventually([&] { return !problems.isEmpty() || value("document.body?.className") == "ready"; }))
      throw std::runtime_error("The timeline did not start.");
    scrollTo("#canvas");
  }

  void scrollTo(const QString& selector) {
    value("document.querySelector('" + selector + "').scrollIntoView({block: 'center'})");
    frame();
  }

  QJsonValue value(const QString& script) {
    return call("Runtime.evaluate",
                {{"expression", script}, {"returnByValue", true}, {"awaitPromise", true}})["result"]["value"];
  }
  QString text(const QString& id) {
    return value("document.getElementById('" + id + "').innerText").toString();
  }
  QString tooltip() { return value("tip.hidden ? '' : tip.textContent").toString(); }
  /// The top left corner of the first element that a selector finds.
  QPointF cornerOf(const QString& selector) {
    const QJsonValue box =
        value("document.querySelector('" + selector + "').getBoundingClientRect().toJSON()");
    return {box["x"].toDouble(), box["y"].toDouble()};
  }

  void move(QPointF to) { mouse("mouseMoved", to, {}); }
  void wheel(QPointF at, int pixels) { mouse("mouseWheel", at, {{"deltaX", 0}, {"deltaY", pixels}}); }
  void drag(QPointF from, QPointF to) {
    mouse("mousePressed", from, {{"button", "left"}, {"clickCount", 1}});
    mouse("mouseMoved", to, {{"button", "left"}, {"buttons", 1}});
    mouse("mouseReleased", to, {{"button", "left"}, {"clickCount", 1}});
  }
  void click(QPointF at) { drag(at, at); }
  void click(const QString& selector) {
    scrollTo(selector);
    click(cornerOf(selector) + QPointF(8, 8));
  }
  void press(const QString& key) {
    for (const char* type : {"keyDown", "keyUp"})
      call("Input.dispatchKeyEvent", {{"type", type}, {"key", key}, {"text", key.size() == 1 ? key : ""}});
    frame();
  }

  QJsonValue call(const QString& method, const QJsonObject& parameters = {}) {
    QJsonObject request{{"id", ++lastId_}, {"method", method}, {"params", parameters}};
    if (!session_.isEmpty()) request["sessionId"] = session_;
    process_.write(QJsonDocument(request).toJson(QJsonDocument::Compact) + '\0');
    for (;;) {
      while (!unread_.contains('\0')) {
        if (!process_.waitForReadyRead(120000))
          throw std::runtime_error("Chromium did not answer " + method.toStdString());
        unread_ += process_.readAll();
      }
      const QByteArray line = unread_.left(unread_.indexOf('\0'));
      unread_.remove(0, line.size() + 1);
      const QJsonDocument message = QJsonDocument::fromJson(line);
      if (message["id"] == lastId_) return message["result"];
      if (message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["level"] == "error")
        problems += line;
    }
  }

  /// Uncaught exceptions, and what the page tried to load.
  QString problems;

private:
  void frame() { value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"); }
  void mouse(const char* type, QPointF at, QJsonObject more) {
    more["type"] = type;
    more["x"] = at.x();
    more["y"] = at.y();
    call("Input.dispatchMouseEvent", more);
    frame();
  }

  QTemporaryDir profile_;
  QProcess process_;
  QByteArray unread_;
  QString session_;
  int lastId_ = 0;
};

}  // namespace weft
