package interop;

import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** What the tests share. JUnit's timeout ends a wait that is in vain. */
final class Support {
  static final int PATIENCE_MS = 60_000;

  /** The server of the class that is running. */
  static volatile Address server;

  private Support() {}

  static void waitUntil(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) {
      Thread.sleep(20);
    }
  }

  static <T> Future<T> inBackground(Callable<T> task) {
    var future = new FutureTask<>(task);
    new Thread(future).start();
    return future;
  }

  /** Runs a task so many times, on four threads. */
  static void concurrently(int times, Callable<Object> task) throws Exception {
    var pool = Executors.newFixedThreadPool(4);
    try {
      for (var outcome : pool.invokeAll(Collections.nCopies(times, task))) {
        outcome.get();
      }
    } finally {
      pool.shutdownNow();
    }
  }
}
