#include <zlib.h>
#include <zstd.h>

#include <QTest>
#include <random>

#include "profiler/import/json/decimal.h"
#include "profiler/import/json/json_stream.h"
#include "profiler/import/staging/external_sort.h"
#include "tests/profiler/import/importing.h"
#include "tests/support/programs.h"

namespace weft {
namespace {

using namespace std::string_literals;

constexpr std::string_view kAllSpans = "SELECT track, name, start_ns, dur_ns, args FROM spans ORDER BY 3, 2";

std::string gzipped(std::string_view text) {
  const Scratch scratch;
  gzFile file = gzopen((scratch / "z").c_str(), "wb");
  gzfwrite(text.data(), 1, text.size(), file);
  gzclose(file);
  return bytesOf(scratch / "z");
}

std::string zstdOf(std::string_view text) {
  std::string bytes(ZSTD_compressBound(text.size()), 0);
  bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), text.data(), text.size(), 1));
  return bytes;
}

std::string utf16(const std::string& text) {
  const QString wide = QString::fromStdString(text);
  return "\xFF\xFE" + std::string(reinterpret_cast<const char*>(wide.utf16()), 2 * wide.size());
}

std::string between(const std::string& event) {
  const std::string before = R"({"ph": "X", "name": "before", "ts": 1, "dur": 1})";
  const std::string after = R"({"ph": "X", "name": "after", "ts": 9, "dur": 1})";
  return "{\"traceEvents\": [" + before + ",\n" + event + ",\n" + after + "], \"baseTimeNanoseconds\": 5}";
}

std::string manySpans(int count) {
  std::string text = "[";
  for (int index = 0; index < count; ++index)
    text += fmt::format(R"({{"ph":"X","name":"n{}","tid":{},"ts":{},"dur":0.5}},)", index, index % 3,
                        index * 7919 % count);
  text.back() = ']';
  return text;
}

class TraceTextTest : public QObject {
  Q_OBJECT
private slots:
  void readsMicrosecondsExactly() {
    QCOMPARE(microsToNanos("1712195495505582.988"), 1712195495505582988);
    QCOMPARE(microsToNanos("1.712195495505582988e15"), 1712195495505582988);
    QCOMPARE(microsToNanos("848671.6747283936"), 848671675);
    QCOMPARE(microsToNanos("-7.5E-1"), -750);
    QCOMPARE(microsToNanos("4e-4"), 0);
    QCOMPARE(microsToNanos("9223372036854775.807"), 9223372036854775807);
    for (const char* bad : {"9223372036854775.808", "1e400", "", "-", "1,5", "inf", "1e", "0x10"})
      QVERIFY2(!microsToNanos(bad), bad);
  }

  void repairsNames_data() {
    QTest::addColumn<QByteArray>("written");
    QTest::addColumn<QString>("name");
    QTest::addColumn<int>("repairs");
    QTest::newRow("valid escapes") << QByteArray("a\\\"b\\n\\u00e9\\ud83d\\ude00\\\\") << "a\"b\né😀\\" << 0;
    for (const char* name : {R"(say "hi")", R"("a", "b")", R"({"a": "b", "c": 1})", R"({"a": "b", "c": "d"})",
                             "x\"}, y", "two\nlines", "bell\a", "C:\\Users\\new\\train.py", "C:\\temp\\"})
      QTest::newRow(QByteArray(name).toPercentEncoding()) << QByteArray(name) << name << 1;
    QTest::newRow("not UTF-8") << QByteArray("caf\xE9 \xED\xA0\x80") << "caf\uFFFD \uFFFD\uFFFD\uFFFD" << 1;
    QTest::newRow("NUL") << QByteArray("a\0b", 3) << "a\uFFFDb" << 1;
  }
  void repairsNames() {
    QFETCH(QByteArray, written);
    QFETCH(QString, name);
    QFETCH(int, repairs);
    Importing importing(between("{\"ph\": \"X\", \"name\": \"" + written.toStdString() +
                                "\", \"pid\": 1, \"ts\": 4, \"dur\": 2}"));
    QCOMPARE(importing.run().repairs, repairs);
    QCOMPARE(importing.rows("SELECT name, start_ns FROM spans ORDER BY 2"),
             "before|1005; " + name + "|4005; after|9005");
  }

  void repairsArguments() {
    Importing importing(
        between("{\"ph\": \"X\", \"ts\": 4, \"dur\": 2, \"args\": {\"a\": inf, \"b\": , \"c\": [-nan, "
                "\"x\"y\", 1,], \"d\": \"q\"r\", \"e\": 1e3}}"));
    QCOMPARE(importing.run().repairs, 6);
    QCOMPARE(importing.rows("SELECT args FROM spans WHERE json_valid(args)"),
             "{\"a\":\"inf\",\"b\":null,\"c\":[\"-nan\",\"x\\\"y\",1],\"d\":\"q\\\"r\",\"e\":1e3}");
  }

  void rejectsOneEventWithAReason_data() {
    QTest::addColumn<QString>("event");
    QTest::addColumn<QString>("reason");
    QTest::newRow("garbage") << R"({"ph": "X", @@ "args": {"a": {}}})" << "not JSON";
    QTest::newRow("deep") << R"({"ph": "X", "args": {"a": )" + QString(9999, '[') + "}}" << "not JSON";
    QTest::newRow("number") << "17" << "not an object";
    QTest::newRow("spare brace") << "}" << "not an object";
    QTest::newRow("no phase") << R"({"ts": 4})" << "no \"ph\"";
    QTest::newRow("no time") << R"({"ph": "X", "dur": 4})" << "no \"ts\"";
    QTest::newRow("bad time") << R"({"ph": "X", "ts": 4, "dur": nan})"
                              << "\"dur\" is not a time in microseconds";
    QTest::newRow("far time") << R"({"ph": "X", "ts": 9e15, "dur": 1})"
                              << "a time more than 146 years from 1970";
    QTest::newRow("lone end") << R"({"ph": "E", "ts": 4})" << "an end with no beginning";
    QTest::newRow("lone flow") << R"({"ph": "s", "id": 1, "ts": 1})" << "a flow with only one end";
  }
  void rejectsOneEventWithAReason() {
    QFETCH(QString, event);
    QFETCH(QString, reason);
    Importing importing(between(event.toStdString()));
    QCOMPARE(importing.run().read, 3);
    QCOMPARE(importing.rows("SELECT name, start_ns FROM spans ORDER BY 2"), "before|1005; after|9005");
    QCOMPARE(importing.rows("SELECT key, value FROM metadata WHERE key LIKE 'import.rejected.%'"),
             "import.rejected." + reason + "|1");
  }

  void endsAtASpareBraceInAnyArray() {
    for (const std::string& text : {replaced(sample("kineto.json"), "\"baseTime", "\"x\": [}], \"baseTime"),
                                    replaced(sample("flight_0.json"), "0}\n ]", "0}}]")}) {
      Importing importing(text);
      QVERIFY(importing.run().stored > 1);
      VERIFY_CONTAINS(importing.warnings(), "a brace closes nothing");
    }
  }

  void readsOnPastFaultsInAnyBatch() {
    const std::string name(3 << 20, 'x');
    Importing importing(replaced(replaced(manySpans(20000), R"("n4095")", "@"), "n9000", name));
    QCOMPARE(importing.run().rejectedCount(), 1);
    VERIFY_CONTAINS(importing.warnings(), "has events that are not JSON");
    QCOMPARE(importing.rows("SELECT count(DISTINCT name), max(length(name)), "
                            "sum(substr(name, 2) * 7919 % 20000 = start_ns / 1000) FROM spans"),
             "19999|3145728|19998");
  }

  void keepsTheBaseTimeAfterABrokenLastEvent() {
    Importing importing(replaced(between(R"({"ph": "M"})"), R"("ts": 9)", "@"));
    QCOMPARE(importing.run().rejectedCount(), 1);
    QCOMPARE(importing.rows("SELECT start_ns FROM spans"), "1005");
  }

  void readsAnyEncodingAlike() {
    const std::string plain = sample("chrome.json");
    Importing reference(plain);
    reference.run();
    const std::string lines =
        QString::fromStdString(plain.substr(1, plain.size() - 3)).replace("},\n", "}\r\n").toStdString();
    for (const std::string& bytes :
         {gzipped(plain), zstdOf(plain), gzipped(gzipped(plain)), "\xEF\xBB\xBF" + plain, utf16(plain), lines,
          gzipped(plain.substr(0, 99)) + gzipped(plain.substr(99)) + "\0\0"s,
          R"({"x": [1], "traceEvents": )" + plain + "}",
          zstdOf(plain.substr(0, 99)) + zstdOf(plain.substr(99))}) {
      Importing importing(bytes);
      QCOMPARE(importing.run().repairs, 0);
      QCOMPARE(importing.warnings(), "");
      QCOMPARE(importing.rows(kAllSpans), reference.rows(kAllSpans));
    }
  }

  void givesEveryWholeEventOfACutFile() {
    const std::string whole =
        between("{\"ph\": \"X\", \"name\": \"é\\\"\", \"ts\": 4, \"dur\": 2, \"args\": {\"a\": [1]}}");
    const std::array ends{whole.find("},\n") + 1, whole.rfind("},\n") + 1, whole.find("}], ") + 1};
    for (std::size_t length = ends[0]; length < whole.size(); ++length) {
      Importing importing(whole.substr(0, length));
      const ImportedFile file = importing.run();
      QCOMPARE(file.stored, std::ranges::count_if(ends, [&](std::size_t end) { return end <= length; }));
      VERIFY_CONTAINS(importing.warnings(), "truncated");
    }
  }

  void readsCutCompression() {
    const std::string text = manySpans(20000);
    for (const std::string& bytes : {gzipped(text), zstdOf(text)}) {
      Importing importing(bytes.substr(0, bytes.size() / 2));
      const ImportedFile file = importing.run();
      QVERIFY(file.truncated && file.stored > 5000 && file.stored < 15000);
      VERIFY_CONTAINS(importing.warnings(), "data is cut short");
    }
  }

  void warnsOfABadChecksum() {
    std::string bytes = gzipped(sample("chrome.json"));
    bytes[bytes.size() - 6] ^= 1;
    Importing importing(bytes);
    importing.run();
    VERIFY_CONTAINS(importing.warnings(), "gzip data is damaged");
  }

  void readsAlikeThroughAnyWindow() {
    const std::string text =
        " {\"a\": \"x\"y\", \"long key\": [12345.678, \"\\u00e9\", true], \"c\": {\"d\": -1}} ";
    for (std::size_t window = 1; window <= text.size(); ++window) {
      const auto source = memorySource(text);
      JsonStream json(*source, window);
      QCOMPARE(json.value(JsonCursor::Place::Element),
               "{\"a\":\"x\\\"y\",\"long key\":[12345.678,\"é\",true],\"c\":{\"d\":-1}}");
      QCOMPARE(json.repairs(), 1);
    }
  }

  void sortsOnDiskAsInMemory() {
    struct Record {
      int key, order;
      int sortKey() const { return key; }
      bool operator==(const Record&) const = default;
    };
    const Scratch scratch;
    std::mt19937 random(1);
    for (const std::size_t memory : {3000, 100000, 10000000}) {
      ExternalSort<Record> sort(scratch.path(), memory);
      std::vector<Record> expected, sorted;
      for (int order = 0; order < 150000; ++order)
        sort.add(expected.emplace_back(Record{static_cast<int>(random() % 999), order}));
      std::ranges::stable_sort(expected, {}, &Record::key);
      sort.drain([&](const Record& record) { sorted.push_back(record); });
      QVERIFY(sorted == expected);
      QCOMPARE(scratch.fileCount(), 0);
    }
  }

  void importsAlikeInLittleMemory() {
    for (const std::string& text : {manySpans(20000), sample("chrome.json")}) {
      Importing roomy(text), tight(text);
      roomy.run();
      tight.run({.sortMemoryBytes = 1000});
      QCOMPARE(tight.rows(kAllSpans), roomy.rows(kAllSpans));
      QCOMPARE(tight.rows("SELECT * FROM flows"), roomy.rows("SELECT * FROM flows"));
    }
  }
};

}  // namespace
}  // namespace weft

QTEST_APPLESS_MAIN(weft::TraceTextTest)
#include "trace_text_test.moc"
