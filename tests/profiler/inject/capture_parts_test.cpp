#include <QTest>
#include <stdexcept>

#include "profiler/capture/capture_events.h"
#include "profiler/capture/capture_settings.h"
#include "profiler/inject/fast_clock.h"

using namespace weft;
using namespace weft::capture;

class CapturePartsTest : public QObject {
  Q_OBJECT
private slots:
  void refusesWindowsThatSayNothing() {
    for (const char* text :
         {"", ":", ":3", "3:2", "-1", "+0", "+", "1:2:3", "1.5", " 1", "99999999999999999999"})
      QVERIFY_THROWS_EXCEPTION(std::invalid_argument, parseWindow(text));
    QVERIFY((parseWindow("0:0") == Window{Window::Kind::Steps, 0, 0}));
  }

  /// However long a reading is delayed, it lies between those before and after it.
  void theFastClockFollowsTheSystems() {
    constexpr std::int64_t kToleranceNs = 2000;
    FastClock clock(FastClock::ticksAreSteady());
    std::int64_t lastNs = 0;
    for (int reading = 0; reading < 1'000'000; ++reading) {
      if (reading % 100'000 == 0) QTest::qSleep(3);
      const std::int64_t beforeNs = realTimeNs(), nowNs = clock.now(), afterNs = realTimeNs();
      if (nowNs < lastNs || nowNs < beforeNs - kToleranceNs || nowNs > afterNs + kToleranceNs)
        QFAIL(qPrintable(QString("%1 is not within %2 to %3").arg(nowNs).arg(beforeNs).arg(afterNs)));
      lastNs = nowNs;
    }
  }

  void recordsKeepTheirNumbersAndLayout() {
    const std::string payload("\x09\0\0\0\0\0\0\0\x04\x02\x04hi", 13);
    const RangePush push = std::get<RangePush>(decode({2, 40, payload}).value());
    QVERIFY(push.time.value == 9 && push.domain == 2 && push.level == 1 && push.name == "hi");
    QVERIFY(std::holds_alternative<NcclChannel>(decode({2, 57, ""}).value()));
    QVERIFY(!decode({2, 40, std::string(8, '\xff')}));
    QVERIFY(!decode({2, 1000, payload}));
    QVERIFY(!decode({2, 1, payload}));
  }
};

QTEST_APPLESS_MAIN(CapturePartsTest)
#include "capture_parts_test.moc"
