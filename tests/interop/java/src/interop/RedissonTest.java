package interop;

import static interop.Support.*;
import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.*;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.redisson.Redisson;
import org.redisson.api.RMapCache;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;
import org.redisson.api.map.event.EntryExpiredListener;
import org.redisson.config.Config;

/** Two clients stand for two instances of a service. */
class RedissonTest {
  private static final long LEASE_MS = 4500;

  private final RedissonClient first = open();
  private final RedissonClient second = open();

  private static RedissonClient open() {
    var config =
        new Config().setLockWatchdogTimeout(LEASE_MS).setMinCleanUpDelay(1).setMaxCleanUpDelay(1);
    config.useSingleServer().setAddress(server.url()).setTimeout(PATIENCE_MS);
    return Redisson.create(config);
  }

  @AfterAll
  void close() {
    first.shutdown();
    second.shutdown();
  }

  @Test
  void aLockIsReentrantAndWakesAWaiter() throws Exception {
    var lock = first.getLock("reentrant");
    // With so long a lease, only the message of the release can wake the waiter in time.
    lock.lock(1, HOURS);
    lock.lock(1, HOURS);
    assertEquals(2, lock.getHoldCount());
    var waiter = inBackground(() -> second.getLock("reentrant").tryLock(1, 1, HOURS));
    waitUntil(() -> first.getTopic("redisson_lock__channel:{reentrant}").countSubscribers() == 1);
    assertThrows(IllegalMonitorStateException.class, second.getLock("reentrant")::unlock);
    lock.unlock();
    assertFalse(waiter.isDone());
    lock.unlock();
    assertTrue(waiter.get());
    assertFalse(lock.tryLock());
  }

  @Test
  void theWatchdogKeepsALockUntilItsHolderIsGone() throws Exception {
    var holder = open();
    var lock = second.getLock("watched");
    try {
      holder.getLock("watched").lock();
      assertFalse(lock.tryLock(LEASE_MS + 500, MILLISECONDS));
    } finally {
      holder.shutdown();
    }
    assertTrue(lock.tryLock(PATIENCE_MS, MILLISECONDS));
    lock.unlock();
  }

  @Test
  void waitingClientsTakeTurns() throws Exception {
    var turn = new AtomicInteger();
    first.getBucket("stock").set(100);
    concurrently(
        100,
        () -> {
          var client = turn.getAndIncrement() % 2 == 0 ? first : second;
          var lock = client.getLock("contended");
          var stock = client.<Integer>getBucket("stock");
          lock.lock();
          stock.set(stock.get() - 1);
          lock.unlock();
          return null;
        });
    assertEquals(0, first.getBucket("stock").get());
  }

  @Test
  void readersShareALockAndAWriterHasItAlone() {
    var mine = first.getReadWriteLock("shared");
    var theirs = second.getReadWriteLock("shared");
    assertTrue(mine.readLock().tryLock());
    assertTrue(theirs.readLock().tryLock());
    theirs.readLock().unlock();
    assertFalse(theirs.writeLock().tryLock());
    mine.readLock().unlock();
    assertTrue(theirs.writeLock().tryLock());
    assertFalse(mine.readLock().tryLock());
    assertFalse(mine.writeLock().tryLock());
    theirs.writeLock().unlock();
    assertFalse(mine.writeLock().isLocked());
  }

  @Test
  void aMultiLockTakesAllOrNone() {
    var both = first.getMultiLock(first.getLock("from"), first.getLock("to"));
    second.getLock("to").lock();
    assertFalse(both.tryLock());
    assertFalse(second.getLock("from").isLocked());
    second.getLock("to").unlock();
    assertTrue(both.tryLock());
    assertFalse(second.getLock("from").tryLock() || second.getLock("to").tryLock());
    both.unlock();
    assertFalse(second.getLock("from").isLocked() || second.getLock("to").isLocked());
  }

  @Test
  void aMapCacheExpiresEntriesAndTellsItsListeners() throws Exception {
    RMapCache<String, String> sessions = first.getMapCache("sessions");
    var expired = new LinkedBlockingQueue<String>();
    second
        .getMapCache("sessions")
        .addListener(
            (EntryExpiredListener<String, String>)
                it -> expired.add(it.getKey() + "=" + it.getValue()));
    sessions.put("lasting", "李雷", 1, HOURS, 1, HOURS);
    sessions.put("brief", "韩梅梅", 200, MILLISECONDS);
    assertEquals("李雷", sessions.putIfAbsent("lasting", "other"));
    assertEquals("brief=韩梅梅", expired.take());
    assertEquals(Map.of("lasting", "李雷"), sessions.readAllMap());
  }

  // Its successor is not in the free edition.
  @SuppressWarnings("deprecation")
  @Test
  void aDelayedQueueDeliversByDeadline() throws Exception {
    var delayed = first.getDelayedQueue(first.<String>getBlockingQueue("timeouts"));
    var due = second.<String>getBlockingQueue("timeouts");
    long start = System.currentTimeMillis();
    delayed.offer("distant", 1, HOURS);
    delayed.offer("paid", 1, HOURS);
    delayed.offer("soon", 200, MILLISECONDS);
    delayed.offer("later", 400, MILLISECONDS);
    assertTrue(delayed.remove("paid"));
    assertEquals(List.of("soon", "later"), List.of(due.take(), due.take()));
    assertTrue(System.currentTimeMillis() - start >= 400);
    assertEquals(List.of("distant"), delayed.readAll());
    delayed.destroy();
  }

  @Test
  void aRateLimiterCountsAcrossClientsAndRefills() {
    assertTrue(first.getRateLimiter("hourly").trySetRate(RateType.OVERALL, 5, Duration.ofHours(1)));
    assertTrue(first.getRateLimiter("hourly").tryAcquire(3));
    assertFalse(second.getRateLimiter("hourly").tryAcquire(3));
    assertEquals(2, second.getRateLimiter("hourly").availablePermits());

    var quick = first.getRateLimiter("quick");
    quick.trySetRate(RateType.OVERALL, 2, Duration.ofMillis(300));
    long start = System.currentTimeMillis();
    quick.acquire(2);
    quick.acquire(2);
    assertTrue(System.currentTimeMillis() - start >= 300);
  }
}
