#include "engine/job/job_edit.h"

#include <QTemporaryDir>
#include <QTest>
#include <random>

#include "engine/job/job_file.h"

using namespace weft;
namespace fs = std::filesystem;

namespace {

const std::string kSource = "[data.sources.text]\npath = 'text.jsonl'\n";

QString withCrlf(QString text) { return text.replace("\n", "\r\n"); }
QString qt(const std::string& text) { return QString::fromStdString(text); }

/// One job, in every way that TOML can spell it.
std::vector<std::string> spellings() {
  return {
      "# c1\n[layout] # c2\npp = 2 # c3\n\n# c4\n[layout.encoder]\nsp = 1\n" + kSource,
      "# c1\nlayout.pp = 2 # c2\n\"layout\" . 'encoder'.sp = 1 # c3\n" + kSource + "# c4",
      ("# c1\nlayout = { pp = 2, encoder = { sp = 1 } } # c2\n# c3\ndata = "
       "{sources.text={path=\"text.jsonl\"}}#c4\n"),
      "# c1\nlayout = {encoder.sp=1,pp=2} # c2\n[data] # c3\nsources.text.path = '''text.jsonl''' # c4",
      ("\xEF\xBB\xBF[layout.encoder]\r\n\tsp = 1 # c1 é\r\n[ layout ]\r\n\tpp = 2 # c2\r\n\tzero = [\r\n 0, "
       "# "
       "c3\r\n "
       "0, # c4\r\n]\r\n[data.sources]\r\ntext = { path = 'text.jsonl' }\r\n"),
  };
}

}  // namespace

class JobEditTest : public QObject {
  Q_OBJECT
private slots:
  void changesOnlyWhatItMust_data() {
    QTest::addColumn<QString>("before");
    QTest::addColumn<QString>("change");
    QTest::addColumn<QString>("after");
    const auto row = [](const char* name, const char* before, const char* change, const char* after) {
      QTest::newRow(name) << before << change << after;
    };
    row("value", "[layout]\npp  =  2   # two\ndp=1\n", "layout.pp=4", "[layout]\npp  =  4   # two\ndp=1\n");
    row("word", "[layout]\nschedule = 'a#,]' # é\n", "layout.schedule=zb-v",
        "[layout]\nschedule = \"zb-v\" # é\n");
    row("new key", "[layout]\n  pp = 2 # two\n\n# next\n[train]\n", "layout.dp=2",
        "[layout]\n  pp = 2 # two\n  dp = 2\n\n# next\n[train]\n");
    row("empty table", "[layout] # here\n[train]", "layout.dp=2", "[layout] # here\ndp = 2\n[train]");
    row("no last line break", "\n[layout]\npp = 2", "layout.dp=2", "\n[layout]\npp = 2\ndp = 2");
    row("new table", "[train]\nsteps = 1\n", "layout.dp=2", "[train]\nsteps = 1\n\n[layout]\ndp = 2\n");
    row("new inner table", "[layout]\npp = 2\n\n[train]\n", "layout.encoder.sp=2",
        "[layout]\npp = 2\n\n[layout.encoder]\nsp = 2\n\n[train]\n");
    row("new outer table", "[layout.encoder]\nsp = 2\n", "layout.pp=2",
        "[layout.encoder]\nsp = 2\n\n[layout]\npp = 2\n");
    row("dotted", "layout.pp = 2\ntrain.steps = 1\n", "layout.encoder.sp=2",
        "layout.pp = 2\nlayout.encoder.sp = 2\ntrain.steps = 1\n");
    row("dotted in a table", "[layout]\nencoder.sp = 2\npp = 2\n", "layout.encoder.zero=0",
        "[layout]\nencoder.sp = 2\nencoder.zero = 0\npp = 2\n");
    row("quoted key", "[\"layout\"]\n\"p\\u0070\" = 2\n", "layout.pp=4", "[\"layout\"]\n\"p\\u0070\" = 4\n");
    row("inline", "layout = { pp = 2 } # c\n", "layout.encoder.sp=2",
        "layout = { pp = 2, encoder.sp = 2 } # c\n");
    row("nested inline", "layout = {encoder={sp=1},pp=2}\n", "layout.encoder.sp=2",
        "layout = {encoder={sp=2},pp=2}\n");
    row("empty inline", "layout = {}\n", "layout.pp=2", "layout = { pp = 2 }\n");
    row("list", "[layout]\nstage_layers = [\n  4, # first\n  4,\n]\n", "layout.stage_layers=3,5",
        "[layout]\nstage_layers = [\n  3, # first\n  5,\n]\n");
    row("longer list", "[layout]\nstage_layers = [ # a\n  8, # b\n] # c\n", "layout.stage_layers=3,5",
        "[layout]\n# a\n# b\nstage_layers = [3, 5] # c\n");
    row("lookalike in a string", "a = \"\"\"\n[layout]\npp = 1\\\"\"\"\"\"\n[layout]\npp = 1\n",
        "layout.pp=2", "a = \"\"\"\n[layout]\npp = 1\\\"\"\"\"\"\n[layout]\npp = 2\n");
    row("lookalike in a comment", "[layout]\n# pp = 4\n", "layout.pp=2", "[layout]\npp = 2\n# pp = 4\n");
    row("removed table", "[train]\n\n[data.sources.a]\npath = 'a' # why\nweight = 1\n\n[data.sources.ab]\n",
        "data.sources.a=none", "[train]\n# why\n\n[data.sources.ab]\n");
    row("removed inline", "data.sources = { a = {path='a'}, b = {path='b'} }\n", "data.sources.b=none",
        "data.sources = { a = {path='a'} }\n");
  }
  void changesOnlyWhatItMust() {
    QFETCH(QString, before);
    QFETCH(QString, change);
    QFETCH(QString, after);
    const std::string mark = "\xEF\xBB\xBF";
    QCOMPARE(qt(withOverrides(before.toStdString(), {change.toStdString()})), after);
    QCOMPARE(withOverrides(mark + withCrlf(before).toStdString(), {change.toStdString()}),
             mark + withCrlf(after).toStdString());
  }

  void theTextAloneGivesTheSameJobAsOverrides() {
    const std::vector<std::vector<std::string>> changes{
        {"layout.dp=2"},
        {"layout.tp=2"},
        {"layout.schedule=gpipe"},
        {"layout.zero=1,2"},
        {"layout.zero=3"},
        {"layout.recompute=none,full"},
        {"layout.encoder.placement=first-stage"},
        {"layout.encoder={zero=0,live_units=2}"},
        {"train.lr=1e-5"},
        {"model.llm.tie_embeddings=True"},
        {"checkpoint.dir=2024"},
        {"data.sources.text.weight=[[0,1],[5,2.5]]"},
        {"data.sources.more é.path=dätä/m ore.jsonl"},
        {"data.sources.b.path=b", "data.sources.b.weight=2", "data.sources.b=none"},
        {"data.sources.other.path=o", "data.sources.text=none", "data.sources.text.path=again"},
    };
    std::mt19937 random(1);
    for (const std::string& text : spellings()) {
      for (int round = 0; round < 40; ++round) {
        std::vector<std::string> overrides;
        for (int i = 0; i < 5; ++i)
          for (const std::string& change : changes[random() % changes.size()]) overrides.push_back(change);
        const std::string edited = withOverrides(text, overrides);
        QVERIFY2(parseJob(edited, "/jobs/a.toml") == parseJob(text, "/jobs/a.toml", overrides),
                 edited.c_str());
        const std::string back = withSettingsOf(edited, text, "");
        QVERIFY2(parseJob(back, "/jobs/a.toml") == parseJob(text, "/jobs/a.toml"), back.c_str());
        for (const std::string& each : {edited, back}) {
          for (const char* comment : {"c1", "c2", "c3", "c4"})
            QVERIFY2(qt(each).contains(comment), each.c_str());
          QCOMPARE(each.starts_with("\xEF\xBB\xBF"), text.starts_with("\xEF\xBB\xBF"));
          QCOMPARE(qt(each).count("\r\n"), qt(text).contains('\r') ? qt(each).count('\n') : 0);
        }
      }
    }
  }

  void takingALayoutBackLeavesTheRest() {
    const std::string original = "[train]\nsteps = 5\n\n[layout]\npp = 2 # two\n";
    const std::string edited = withOverrides(original, {"layout.pp=4", "layout.tp=2", "layout.encoder.sp=2"});
    QCOMPARE(qt(withSettingsOf(edited, original, "layout")), qt(original));
    QCOMPARE(qt(withSettingsOf("train.steps = 9 # mine\nlayout.dp = 'x'\n", original, "layout")),
             "train.steps = 9 # mine\n\n[layout]\npp = 2\n");
  }

  void whateverIsTypedStaysOneValue() {
    for (const char* typed :
         {"", "two", "2\n[x]", "\"", "{a=1}", "[{a=1}]", "1979-05-27", "2 # c", "\\", "[", "3,"}) {
      const std::string text = withValue("[layout]\ndp = 1\npp = 2\n" + kSource, "layout.dp", typed);
      QVERIFY2(qt(text).count('\n') == 5 && qt(text).contains("\npp = 2\n"), text.c_str());
      QCOMPARE(withValue(text, "layout.dp", "1"), "[layout]\ndp = 1\npp = 2\n" + kSource);
    }
  }

  void refusesWhatItCannotEdit() {
    for (const char* text : {"[layout\n", "layout = 3\n", "[layout.pp]\nx = 1\n"})
      QVERIFY_THROWS_EXCEPTION(JobError, withValue(text, "layout.pp", "2"));
  }

  void movedPathsLeadToTheSamePlaces() {
    const QTemporaryDir folder;
    const fs::path root = fs::canonical(folder.path().toStdString()), from = root / "a/job.toml";
    const std::string text =
        kSource + "[data.sources.b]\npath = '/data/b' # stays\n[checkpoint]\ndir = '../saved'\n";
    const std::string moved = withPathsMoved(text, from, root / "b é/c/job.toml");
    QVERIFY(qt(moved).contains("path = \"../../a/text.jsonl\"") && qt(moved).contains("'/data/b' # stays"));
    QVERIFY(parseJob(moved, root / "b é/c/job.toml") == parseJob(text, from));
    QCOMPARE(withPathsMoved(text, from, root / "a/other.toml"), text);
  }
};

QTEST_APPLESS_MAIN(JobEditTest)
#include "job_edit_test.moc"
