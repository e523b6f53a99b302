package interop;

import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.junit.platform.launcher.listeners.TestExecutionSummary.Failure;
import tools.jackson.databind.json.JsonMapper;

/**
 * Serves the requests of programs.py; {@code test CLASS ADDRESS}, which runs a JUnit class; and
 * {@code load lock|cache ADDRESS COUNT}.
 */
public final class Main {
  private static final List<Writer> writers = new ArrayList<>();

  private Main() {}

  public static void main(String[] args) {
    var answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    var json = new JsonMapper();
    try (var requests = new BufferedReader(new InputStreamReader(System.in))) {
      for (String line; (line = requests.readLine()) != null; ) {
        answers.println(json.writeValueAsString(answer(List.of(line.split(" ")))));
      }
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
    // The clients' own threads would keep the JVM alive.
    System.exit(0);
  }

  private static Object answer(List<String> words) throws Exception {
    switch (words.get(0)) {
      case "test" -> {
        return test(words.get(1), Address.parse(words.get(2)));
      }
      case "write" -> {
        var seeds = words.stream().skip(3).map(Address::parse).toList();
        boolean isCluster = words.get(1).equals("cluster");
        writers.addAll(isCluster ? ClusterWriters.open(seeds) : SentinelWriters.open(seeds));
        writers.forEach(it -> it.start(words.get(2).split(",")));
      }
      case "stop" -> {
        for (var writer : writers) {
          writer.stop();
        }
        writers.clear();
      }
      case "load" -> {
        var server = Address.parse(words.get(2));
        int count = Integer.parseInt(words.get(3));
        if (words.get(1).equals("lock")) {
          Loads.takeLocks(server, count);
        } else {
          Loads.hitCache(server, count);
        }
      }
      case "report" -> {}
      default -> throw new IllegalArgumentException("unknown request " + words);
    }
    return writers.stream().collect(Collectors.toMap(Writer::name, Writer::report));
  }

  private static Object test(String name, Address server) {
    Support.server = server;
    var request =
        LauncherDiscoveryRequestBuilder.request()
            .selectors(selectClass("interop." + name))
            .configurationParameter("junit.jupiter.execution.timeout.default", "90s")
            .configurationParameter("junit.jupiter.testinstance.lifecycle.default", "per_class")
            .build();
    var listener = new SummaryGeneratingListener();
    LauncherFactory.create().execute(request, listener);
    var summary = listener.getSummary();
    return Map.of(
        "found", summary.getTestsFoundCount(),
        "passed", summary.getTestsSucceededCount(),
        "failures", summary.getFailures().stream().map(Main::describe).toList());
  }

  private static String describe(Failure failure) {
    var trace = new StringWriter();
    failure.getException().printStackTrace(new PrintWriter(trace));
    var lines = trace.toString().lines().filter(it -> !it.matches("\tat (org.junit|java.base).*"));
    return failure.getTestIdentifier().getDisplayName()
        + ": "
        + lines.collect(Collectors.joining("\n"));
  }
}
