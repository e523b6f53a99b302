package interop;

import static interop.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.event.EventListener;
import org.springframework.data.redis.cache.RedisCacheConfiguration;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.cache.RedisCacheWriter;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.RedisKeyExpiredEvent;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.listener.KeyExpirationEventMessageListener;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;
import org.springframework.data.redis.serializer.JacksonJsonRedisSerializer;
import org.springframework.data.redis.serializer.RedisSerializer;

/** Spring Data Redis, over each of its two drivers. */
@ParameterizedClass
@ValueSource(strings = {"lettuce", "jedis"})
class SpringTest {
  public record Order(int id, String buyer) implements Serializable {}

  public static class Orders {
    private final AtomicInteger lookups = new AtomicInteger();

    @Cacheable("orders")
    public Order find(int id) {
      return new Order(id, "lookup " + lookups.incrementAndGet());
    }

    @CacheEvict("orders")
    public void forget(int id) {}

    @CacheEvict(cacheNames = "orders", allEntries = true)
    public void forgetAll() {}
  }

  @EnableCaching
  static class Application {
    final BlockingQueue<String> expired = new LinkedBlockingQueue<>();

    @Bean
    RedisCacheManager cacheManager(RedisConnectionFactory factory) {
      var writer = RedisCacheWriter.create(factory, it -> it.immediateWrites());
      var defaults = RedisCacheConfiguration.defaultCacheConfig().entryTtl(Duration.ofHours(1));
      return RedisCacheManager.builder(writer).cacheDefaults(defaults).build();
    }

    @Bean
    RedisMessageListenerContainer container(RedisConnectionFactory factory) {
      var container = new RedisMessageListenerContainer();
      container.setConnectionFactory(factory);
      container.setMaxSubscriptionRegistrationWaitingTime(PATIENCE_MS);
      return container;
    }

    @Bean
    KeyExpirationEventMessageListener expirations(RedisMessageListenerContainer container) {
      var listener = new KeyExpirationEventMessageListener(container);
      listener.setKeyspaceNotificationsConfigParameter("Ex");
      return listener;
    }

    @EventListener
    public void onExpiry(RedisKeyExpiredEvent<?> event) {
      expired.add(new String(event.getSource(), StandardCharsets.UTF_8));
    }
  }

  private static final Order ORDER = new Order(1, "李雷");

  @Parameter String driver;
  private AnnotationConfigApplicationContext context;
  private RedisConnectionFactory factory;
  private StringRedisTemplate strings;

  @BeforeEach
  void start() {
    var address = new RedisStandaloneConfiguration(server.host(), server.port());
    var patient = JedisClientConfiguration.builder().readTimeout(Duration.ofMillis(PATIENCE_MS));
    factory =
        driver.equals("jedis")
            ? new JedisConnectionFactory(address, patient.build())
            : new LettuceConnectionFactory(address);
    context = new AnnotationConfigApplicationContext();
    context.registerBean(RedisConnectionFactory.class, () -> factory);
    context.register(Application.class, Orders.class);
    context.refresh();
    strings = new StringRedisTemplate(factory);
  }

  @AfterEach
  void stop() {
    try (var connection = factory.getConnection()) {
      connection.serverCommands().flushAll();
      connection.serverCommands().setConfig("notify-keyspace-events", "");
    }
    context.close();
  }

  @Test
  void theJdkSerializerMakesBinaryKeysAndValues() {
    var template = new RedisTemplate<Object, Object>();
    template.setConnectionFactory(factory);
    template.afterPropertiesSet();
    template.opsForValue().set("order", ORDER, Duration.ofHours(1));
    template.opsForHash().put("orders", 1, ORDER);
    assertEquals(ORDER, template.opsForValue().get("order"));
    assertEquals(Map.of(1, ORDER), template.opsForHash().entries("orders"));
    assertFalse(strings.hasKey("order"));
    assertTrue(template.delete("order"));
  }

  @Test
  void theJsonSerializerStoresReadableText() {
    var template = new RedisTemplate<String, Order>();
    template.setConnectionFactory(factory);
    template.setKeySerializer(RedisSerializer.string());
    template.setValueSerializer(new JacksonJsonRedisSerializer<>(Order.class));
    template.afterPropertiesSet();
    template.opsForList().rightPush("queue", ORDER);
    assertEquals("{\"id\":1,\"buyer\":\"李雷\"}", strings.opsForList().index("queue", 0));
    assertEquals(ORDER, template.opsForList().leftPop("queue", Duration.ofSeconds(1)));
  }

  @Test
  void theStringSerializerWithAPipelineAndAScript() {
    assertTrue(strings.opsForValue().setIfAbsent("lock", "mine", Duration.ofHours(1)));
    assertFalse(strings.opsForValue().setIfAbsent("lock", "theirs", Duration.ofHours(1)));
    var unlock =
        RedisScript.of(
            "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0",
            Long.class);
    assertEquals(0, strings.execute(unlock, List.of("lock"), "theirs"));
    assertEquals(1, strings.execute(unlock, List.of("lock"), "mine"));

    RedisCallback<Object> twice =
        connection -> {
          connection.stringCommands().incr("visits".getBytes());
          connection.stringCommands().incr("visits".getBytes());
          return null;
        };
    assertEquals(List.of(1L, 2L), strings.executePipelined(twice));
  }

  @Test
  void aCacheableMethodRunsOnceUntilItsEntryIsEvicted() {
    var orders = context.getBean(Orders.class);
    assertEquals("lookup 1", orders.find(1).buyer());
    assertEquals("lookup 2", orders.find(2).buyer());
    assertEquals("lookup 1", orders.find(1).buyer());
    assertTrue(strings.getExpire("orders::1") > 3000);
    orders.forget(1);
    assertEquals("lookup 3", orders.find(1).buyer());
    assertEquals("lookup 2", orders.find(2).buyer());
    orders.forgetAll();
    assertEquals("lookup 4", orders.find(2).buyer());
  }

  @Test
  void theExpirationListenerTurnsEventsOnAndHearsThem() throws Exception {
    strings.opsForValue().set("order:paid", "", Duration.ofHours(1));
    strings.delete("order:paid");
    strings.opsForValue().set("order:订单", "unpaid", Duration.ofMillis(50));
    assertEquals("order:订单", context.getBean(Application.class).expired.take());
  }
}
