package interop;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import org.redisson.Redisson;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/** One client that adds numbers to sets, as writers.py describes. */
final class Writer {
  static final Duration TIMEOUT = Duration.ofSeconds(10);
  private static final int MAX_WRITES = 100_000;
  private static final int MAX_ERRORS = 10;

  private final String name;
  private final BiConsumer<String, String> add;
  private final AutoCloseable client;
  private final Thread thread = new Thread(this::write);
  private final List<String> errors = new CopyOnWriteArrayList<>();
  private String[] tags;
  private volatile int acknowledged;
  private volatile boolean stopped;

  Writer(String name, BiConsumer<String, String> add, AutoCloseable client) {
    this.name = name;
    this.add = add;
    this.client = client;
  }

  static Writer redisson(Config config) {
    var client = Redisson.create(config.setCodec(StringCodec.INSTANCE));
    return new Writer(
        "redisson", (key, member) -> client.getSet(key).add(member), client::shutdown);
  }

  static Writer spring(LettuceConnectionFactory factory) {
    factory.afterPropertiesSet();
    var sets = new StringRedisTemplate(factory).opsForSet();
    return new Writer("spring", sets::add, factory::destroy);
  }

  String name() {
    return name;
  }

  Map<String, Object> report() {
    return Map.of("acknowledged", acknowledged, "errors", errors);
  }

  void start(String[] tags) {
    this.tags = tags;
    thread.start();
  }

  void stop() throws Exception {
    stopped = true;
    thread.join();
    client.close();
  }

  private void write() {
    try {
      while (!stopped && acknowledged < MAX_WRITES) {
        Thread.sleep(attempt(acknowledged) ? 5 : 100);
      }
    } catch (InterruptedException error) {
      errors.add(error.toString());
    }
  }

  private boolean attempt(int number) {
    try {
      add.accept(
          "{%s}:%s:%d".formatted(tags[number % tags.length], name, number / 128),
          String.valueOf(number));
      acknowledged = number + 1;
      return true;
    } catch (RuntimeException error) {
      errors.add(error.getCause() == null ? error.toString() : error + ": " + error.getCause());
      if (errors.size() > MAX_ERRORS) {
        errors.remove(0);
      }
      return false;
    }
  }
}
