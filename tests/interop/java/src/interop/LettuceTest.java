package interop;

import static interop.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.KeyValue;
import io.lettuce.core.RedisClient;
import io.lettuce.core.ScanIterator;
import io.lettuce.core.ScoredValue;
import io.lettuce.core.TrackingArgs;
import io.lettuce.core.api.push.PushMessage;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.models.command.CommandDetailParser;
import io.lettuce.core.protocol.ProtocolVersion;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class LettuceTest {
  private final RedisClient client = RedisClient.create(server.url());

  private RedisClient speaking(ProtocolVersion protocol) {
    client.setOptions(ClientOptions.builder().protocolVersion(protocol).build());
    try (var connection = client.connect()) {
      connection.sync().flushall();
    }
    return client;
  }

  @AfterAll
  void close() {
    client.close();
  }

  @ParameterizedTest
  @EnumSource
  void asynchronousCommandsCompleteInOrder(ProtocolVersion protocol) throws Exception {
    try (var connection = speaking(protocol).connect();
        var other = client.connect()) {
      var commands = connection.async();
      var counts = IntStream.range(0, 5000).mapToObj(it -> commands.incr("counter")).toList();
      for (int index = 0; index < counts.size(); index++) {
        assertEquals(index + 1, counts.get(index).get());
      }

      var popped = commands.blpop(0, "jobs");
      var behind = commands.llen("jobs");
      waitUntil(() -> other.sync().info("clients").contains("blocked_clients:1"));
      other.sync().rpush("jobs", "a", "b");
      assertEquals(KeyValue.just("jobs", "a"), popped.get());
      assertEquals(1, behind.get());

      commands.multi();
      commands.set("text", "值");
      commands.get("text");
      assertEquals(List.of("OK", "值"), commands.exec().get().stream().toList());
    }
  }

  @ParameterizedTest
  @EnumSource
  void repliesHaveTheirTypes(ProtocolVersion protocol) {
    try (var connection = speaking(protocol).connect()) {
      var commands = connection.sync();
      assertTrue(commands.clientInfo().contains(" " + protocol.name().replace("RESP", "resp=")));
      commands.hset("hash", Map.of("a", "1", "b", "2"));
      commands.sadd("set", "a", "b");
      commands.zadd("scores", 1.5, "a");
      assertEquals(Map.of("a", "1", "b", "2"), commands.hgetall("hash"));
      assertEquals(Set.of("a", "b"), commands.smembers("set"));
      assertEquals(List.of(ScoredValue.just(1.5, "a")), commands.zrangeWithScores("scores", 0, -1));
      assertEquals(
          Double.POSITIVE_INFINITY, commands.zincrby("scores", Double.POSITIVE_INFINITY, "a"));
      assertNull(commands.zscore("scores", "none"));
      assertTrue(
          CommandDetailParser.parse(commands.command()).stream()
              .anyMatch(it -> it.getName().equals("get") && it.getArity() == 2));
      var keys = ScanIterator.scan(commands).stream().distinct().sorted().toList();
      assertEquals(List.of("hash", "scores", "set"), keys);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aSubscriberHearsChannelsPatternsAndShards(ProtocolVersion protocol) throws Exception {
    try (var subscriber = speaking(protocol).connectPubSub();
        var publisher = client.connect()) {
      var heard = new LinkedBlockingQueue<String>();
      subscriber.addListener(
          new RedisPubSubAdapter<>() {
            @Override
            public void message(String channel, String message) {
              heard.add(channel + " " + message);
            }

            @Override
            public void message(String pattern, String channel, String message) {
              heard.add(pattern + " " + channel + " " + message);
            }

            @Override
            public void smessage(String channel, String message) {
              heard.add("shard " + channel + " " + message);
            }
          });
      subscriber.sync().subscribe("orders");
      subscriber.sync().psubscribe("news.*");
      subscriber.sync().ssubscribe("local");
      publisher.sync().publish("orders", "1");
      publisher.sync().publish("news.tech", "2");
      publisher.sync().spublish("local", "3");
      for (var expected : List.of("orders 1", "news.* news.tech 2", "shard local 3")) {
        assertEquals(expected, heard.take());
      }
    }
  }

  @Test
  void resp3PushesAnInvalidation() throws Exception {
    try (var connection = speaking(ProtocolVersion.RESP3).connect();
        var other = client.connect()) {
      var pushes = new LinkedBlockingQueue<List<Object>>();
      connection.addListener(
          (PushMessage it) -> pushes.add(it.getContent(StringCodec.UTF8::decodeKey)));
      connection.sync().clientTracking(TrackingArgs.Builder.enabled());
      assertNull(connection.sync().get("price"));
      other.sync().set("price", "4");
      assertEquals(List.of("invalidate", List.of("price")), pushes.take());
    }
  }
}
