package interop;

import static interop.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.csc.CacheConfig;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.params.ClientKillParams;
import redis.clients.jedis.params.SetParams;
import redis.clients.jedis.resps.Tuple;

// Jedis 8 has a successor to JedisPool, but this is the class that programs use.
@SuppressWarnings("deprecation")
class JedisTest {
  private final JedisPool pool = openPool();

  private static JedisPool openPool() {
    var config = new JedisPoolConfig();
    config.setMaxTotal(3);
    config.setTestOnBorrow(true);
    return new JedisPool(config, server.host(), server.port(), PATIENCE_MS);
  }

  @AfterAll
  void close() {
    pool.close();
  }

  @Test
  void threadsShareThePoolAndWatchLosesNoUpdate() throws Exception {
    concurrently(
        100,
        () -> {
          try (var jedis = pool.getResource()) {
            while (true) {
              jedis.watch("counter");
              var value = jedis.get("counter");
              var transaction = jedis.multi();
              transaction.set(
                  "counter", String.valueOf(value == null ? 1 : Long.parseLong(value) + 1));
              if (transaction.exec() != null) {
                return null;
              }
            }
          }
        });
    try (var jedis = pool.getResource()) {
      assertEquals("100", jedis.get("counter"));
    }
  }

  @Test
  void thePoolReplacesAConnectionThatWasKilled() {
    try (var killer = pool.getResource()) {
      long id;
      try (var victim = pool.getResource()) {
        id = victim.clientId();
      }
      assertEquals(1, killer.clientKill(new ClientKillParams().id(String.valueOf(id))));
      try (var next = pool.getResource()) {
        assertNotEquals(id, next.clientId());
      }
    }
  }

  @Test
  void aPipelineAnswersInOrder() {
    try (var jedis = pool.getResource()) {
      var pipeline = jedis.pipelined();
      var expected = LongStream.rangeClosed(1, 10_000).boxed().toList();
      expected.forEach(it -> pipeline.incr("piped"));
      assertEquals(expected, pipeline.syncAndReturnAll());
    }
  }

  @Test
  void aTransactionGoesOnAfterAnError() {
    try (var jedis = pool.getResource()) {
      var transaction = jedis.multi();
      transaction.set("text", "值", SetParams.setParams().nx().ex(1000));
      var refused = transaction.lpush("text", "a");
      transaction.hset("hash", Map.of("a", "1"));
      var hash = transaction.hgetAll("hash");
      transaction.zadd("scores", 1.5, "a");
      var scores = transaction.zrangeWithScores("scores", 0, -1);
      transaction.exec();
      assertTrue(
          assertThrows(JedisDataException.class, refused::get)
              .getMessage()
              .startsWith("WRONGTYPE "));
      assertEquals(Map.of("a", "1"), hash.get());
      assertEquals(List.of(new Tuple("a", 1.5)), scores.get());
      assertEquals("值", jedis.get("text"));
    }
  }

  @Test
  void aCachedValueIsInvalidated() throws Exception {
    var config =
        DefaultJedisClientConfig.builder().protocol(RedisProtocol.RESP3).timeoutMillis(PATIENCE_MS);
    var builder =
        RedisClient.builder()
            .hostAndPort(server.host(), server.port())
            .clientConfig(config.build());
    try (var caching = builder.cacheConfig(CacheConfig.builder().build()).build();
        var other = pool.getResource()) {
      other.set("cached", "old");
      assertEquals(List.of("old", "old"), List.of(caching.get("cached"), caching.get("cached")));
      assertEquals(1, caching.getCache().getStats().getHitCount());
      other.set("cached", "new");
      waitUntil(() -> caching.get("cached").equals("new"));
    }
  }
}
