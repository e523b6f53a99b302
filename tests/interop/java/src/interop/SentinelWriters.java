package interop;

import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.masterreplica.MasterReplica;
import java.util.List;
import java.util.stream.Collectors;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisSentinelClient;

/** Each client, set up to find its primary through sentinels. */
final class SentinelWriters {
  private static final String PRIMARY = "shop";

  private SentinelWriters() {}

  static List<Writer> open(List<Address> sentinels) {
    return List.of(jedis(sentinels), lettuce(sentinels), redisson(sentinels), spring(sentinels));
  }

  private static Writer jedis(List<Address> sentinels) {
    var nodes =
        sentinels.stream()
            .map(it -> new HostAndPort(it.host(), it.port()))
            .collect(Collectors.toSet());
    var client = RedisSentinelClient.builder().masterName(PRIMARY).sentinels(nodes).build();
    return new Writer("jedis", client::sadd, client);
  }

  private static Writer lettuce(List<Address> sentinels) {
    var uri = RedisURI.builder().withSentinelMasterId(PRIMARY).withTimeout(Writer.TIMEOUT);
    sentinels.forEach(it -> uri.withSentinel(it.host(), it.port()));
    var client = RedisClient.create();
    var commands = MasterReplica.connect(client, StringCodec.UTF8, uri.build()).sync();
    return new Writer("lettuce", commands::sadd, client);
  }

  private static Writer redisson(List<Address> sentinels) {
    var config = new Config();
    var servers = config.useSentinelServers().setMasterName(PRIMARY);
    sentinels.forEach(it -> servers.addSentinelAddress(it.url()));
    return Writer.redisson(config);
  }

  private static Writer spring(List<Address> sentinels) {
    var servers = new RedisSentinelConfiguration().master(PRIMARY);
    sentinels.forEach(it -> servers.sentinel(it.host(), it.port()));
    var client = LettuceClientConfiguration.builder().commandTimeout(Writer.TIMEOUT).build();
    return Writer.spring(new LettuceConnectionFactory(servers, client));
  }
}
