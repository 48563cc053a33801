#include "core/support/Process.h"
#include "tests/testing/Testing.h"

#include <csignal>
#include <fstream>

using namespace shardlens;

namespace {

/// One that has ended, but that nobody has waited for, does not count.
bool isRunning(int id) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(id) + "/stat"), line);
  return !line.empty() && line.find(") Z") == std::string::npos;
}

} // namespace

class ProcessTest : public QObject {
  Q_OBJECT

private slots:
  void passesArgumentsWithoutAShell() {
    QCOMPARE(runProcess({.arguments = {"printf", "%s|", "$HOME; *", ""}}).out, "$HOME; *||");
  }

  void passesMoreInputThanAPipeHolds() {
    const std::string input(3 << 20, 'x');
    size_t heard = 0;
    const ProcessResult result =
        runProcess({.arguments = {"cat"}, .input = input, .onOut = [&](auto piece) {
                      heard += piece.size();
                    }});
    QVERIFY(result.succeeded() && result.out == input);
    QCOMPARE(heard, input.size());
    QVERIFY(runProcess({.arguments = {"true"}, .input = input}).succeeded());
  }

  void tellsHowAProgramEnded() {
    const ProcessResult failed = runProcess(
        {.arguments = {"sh", "-c", "echo $WORD >&2; exit 7"}, .environment = {{"WORD", "no"}}});
    QCOMPARE(failed.describeEnd(), "exited with status 7");
    QCOMPARE(failed.err, "no\n");
    QCOMPARE(runProcess({.arguments = {"sh", "-c", "kill -KILL $$"}}).signal, SIGKILL);
    QVERIFY_THROWS_EXCEPTION(ToolFailure, runProcess({.arguments = {"no-such-program"}}));
  }

  void aTimeoutEndsTheChildrenToo() {
    const ProcessResult result =
        runProcess({.arguments = {"sh", "-c", "sleep 60 & echo $!; wait"}, .timeoutSeconds = 1});
    QCOMPARE(result.describeEnd(), "timed out");
    QTRY_VERIFY(!isRunning(std::stoi(result.out)));
  }

  void cancellingEndsTheProgram() {
    std::stop_source stop;
    int id = 0;
    const ProcessRequest request{.arguments = {"sh", "-c", "echo $$; exec sleep 60"},
                                 .onOut = [&](std::string_view text) {
                                   id = std::stoi(std::string(text));
                                   stop.request_stop();
                                 }};
    QVERIFY_THROWS_EXCEPTION(Cancelled, runProcess(request, {.stop = stop.get_token()}));
    QVERIFY(id > 0 && !isRunning(id));
  }
};

QTEST_GUILESS_MAIN(ProcessTest)
#include "ProcessTest.moc"
