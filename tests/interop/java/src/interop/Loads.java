package interop;

import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import org.redisson.Redisson;
import org.redisson.config.Config;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.cache.RedisCacheWriter;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** The work whose cost to the server bench/clients.py measures. */
final class Loads {
  private static final int ORDERS = 100;

  private Loads() {}

  static void takeLocks(Address server, int count) throws Exception {
    var config = new Config();
    config.useSingleServer().setAddress(server.url());
    var client = Redisson.create(config);
    try {
      Support.concurrently(
          count,
          () -> {
            var lock = client.getLock("order:" + ThreadLocalRandom.current().nextInt(1_000_000));
            lock.lock();
            lock.unlock();
            return null;
          });
    } finally {
      client.shutdown();
    }
  }

  static void hitCache(Address server, int count) throws Exception {
    var factory = new LettuceConnectionFactory(server.host(), server.port());
    factory.start();
    try {
      var writer = RedisCacheWriter.create(factory, it -> it.immediateWrites());
      var cache = RedisCacheManager.builder(writer).build().getCache("orders");
      for (int id = 0; id < ORDERS; id++) {
        cache.put(id, new SpringTest.Order(id, "a buyer"));
      }
      Support.concurrently(
          count,
          () -> Objects.requireNonNull(cache.get(ThreadLocalRandom.current().nextInt(ORDERS))));
    } finally {
      factory.destroy();
    }
  }
}
