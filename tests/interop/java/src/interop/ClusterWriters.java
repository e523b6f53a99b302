package interop;

import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisCluster;

/** Each client, set up for a cluster whose topology it looks at every second. */
final class ClusterWriters {
  private static final Duration REFRESH = Duration.ofSeconds(1);
  private static final int TIMEOUT_MS = (int) Writer.TIMEOUT.toMillis();
  // It spreads them over the timeout, so with few it sleeps long past a failover.
  private static final int JEDIS_ATTEMPTS = 20;

  private ClusterWriters() {}

  static List<Writer> open(List<Address> seeds) {
    return List.of(jedis(seeds), lettuce(seeds), redisson(seeds), spring(seeds));
  }

  // Jedis 8 has a successor, but this is the class that programs use.
  @SuppressWarnings("deprecation")
  private static Writer jedis(List<Address> seeds) {
    var nodes =
        seeds.stream().map(it -> new HostAndPort(it.host(), it.port())).collect(Collectors.toSet());
    var config = DefaultJedisClientConfig.builder().timeoutMillis(TIMEOUT_MS).build();
    var client = new JedisCluster(nodes, config, JEDIS_ATTEMPTS, Writer.TIMEOUT);
    return new Writer("jedis", client::sadd, client);
  }

  private static ClusterClientOptions lettuceOptions() {
    var refresh = ClusterTopologyRefreshOptions.builder().enablePeriodicRefresh(REFRESH).build();
    // Otherwise it refuses a redirection to a node that has joined since its last look.
    return ClusterClientOptions.builder()
        .validateClusterNodeMembership(false)
        .topologyRefreshOptions(refresh)
        .build();
  }

  private static Writer lettuce(List<Address> seeds) {
    var uris =
        seeds.stream()
            .map(
                it ->
                    RedisURI.Builder.redis(it.host(), it.port())
                        .withTimeout(Writer.TIMEOUT)
                        .build());
    var client = RedisClusterClient.create(uris.toList());
    client.setOptions(lettuceOptions());
    return new Writer("lettuce", client.connect().sync()::sadd, client);
  }

  private static Writer redisson(List<Address> seeds) {
    var config = new Config();
    var servers =
        config.useClusterServers().setScanInterval((int) REFRESH.toMillis()).setTimeout(TIMEOUT_MS);
    seeds.forEach(it -> servers.addNodeAddress(it.url()));
    return Writer.redisson(config);
  }

  private static Writer spring(List<Address> seeds) {
    var servers = new RedisClusterConfiguration();
    seeds.forEach(it -> servers.clusterNode(it.host(), it.port()));
    var client =
        LettuceClientConfiguration.builder()
            .commandTimeout(Writer.TIMEOUT)
            .clientOptions(lettuceOptions());
    return Writer.spring(new LettuceConnectionFactory(servers, client.build()));
  }
}
