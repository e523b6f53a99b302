package interop;

import static interop.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/** The application of {@link SpringTest} on a cluster, of which it subscribes to only one node. */
class SpringOnCluster {
  @Test
  void theExpirationListenerHearsEveryShardOnce() throws Exception {
    var servers = new RedisClusterConfiguration().clusterNode(server.host(), server.port());
    var factory = new LettuceConnectionFactory(servers);
    try (var context = new AnnotationConfigApplicationContext()) {
      context.registerBean(RedisConnectionFactory.class, () -> factory);
      context.register(SpringTest.Application.class);
      context.refresh();
      var strings = new StringRedisTemplate(factory);
      var expired = context.getBean(SpringTest.Application.class).expired;

      // A repeat of the first round would come among the second.
      for (var prefix : List.of("order:", "later:")) {
        var orders = IntStream.range(0, 300).mapToObj(it -> prefix + it).sorted().toList();
        orders.forEach(it -> strings.opsForValue().set(it, "unpaid", Duration.ofMillis(50)));
        var heard = new ArrayList<String>();
        while (heard.size() < orders.size()) {
          heard.add(expired.take());
        }
        assertEquals(orders, heard.stream().sorted().toList());
      }
    }
  }
}
