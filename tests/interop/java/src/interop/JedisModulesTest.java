package interop;

import static interop.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.params.XAddParams;
import redis.clients.jedis.timeseries.AggregationType;
import redis.clients.jedis.timeseries.TSCreateParams;
import redis.clients.jedis.timeseries.TSElement;
import redis.clients.jedis.timeseries.TSMGetParams;
import redis.clients.jedis.timeseries.TSMRangeParams;
import redis.clients.jedis.timeseries.TSRangeParams;

class JedisModulesTest {
  private static RedisClient connect(RedisProtocol protocol) {
    var config = DefaultJedisClientConfig.builder().protocol(protocol).timeoutMillis(PATIENCE_MS);
    var builder = RedisClient.builder().hostAndPort(server.host(), server.port());
    var jedis = builder.clientConfig(config.build()).build();
    jedis.flushAll();
    return jedis;
  }

  @ParameterizedTest
  @EnumSource(names = {"RESP2", "RESP3"})
  void arraysAndIdempotentStreamsAnswer(RedisProtocol protocol) {
    try (var jedis = connect(protocol)) {
      assertEquals(2, jedis.arset("array", 5, "a", "b"));
      assertEquals(List.of("b", "a"), jedis.argetrange("array", 6, 5));
      assertEquals(0, jedis.arring("ring", 2, "x", "y", "z"));
      assertEquals(List.of("y", "z"), jedis.arlastitems("ring", 2));
      assertEquals(2, jedis.arinfoFull("array").getCount());

      var once = XAddParams.xAddParams().idmpAuto("till");
      var first = jedis.xadd("payments", once, Map.of("sum", "1"));
      assertEquals(first, jedis.xadd("payments", once, Map.of("sum", "1")));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"RESP2", "RESP3"})
  void eachSketchAnswers(RedisProtocol protocol) {
    try (var jedis = connect(protocol)) {
      assertEquals(List.of(true, false), jedis.bfMAdd("bloom", "a", "a"));
      assertEquals(100L, jedis.bfInfo("bloom").get("Capacity"));

      assertEquals(List.of(true, true), jedis.cfInsert("cuckoo", "a", "a"));
      assertTrue(jedis.cfDel("cuckoo", "a"));
      assertEquals(1, jedis.cfCount("cuckoo", "a"));

      jedis.cmsInitByProb("counts", 0.001, 0.01);
      jedis.cmsIncrBy("counts", Map.of("a", 5L));
      assertEquals(List.of(5L, 0L), jedis.cmsQuery("counts", "a", "b"));

      jedis.topkReserve("top", 1);
      jedis.topkAdd("top", "a", "a");
      assertEquals(Map.of("a", 2L), jedis.topkListWithCount("top"));

      jedis.tdigestCreate("digest");
      jedis.tdigestAdd("digest", 1, 2, 3);
      assertEquals(List.of(2.0), jedis.tdigestQuantile("digest", 0.5));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"RESP2", "RESP3"})
  void aSeriesIsCompactedAndFoundByItsLabels(RedisProtocol protocol) {
    try (var jedis = connect(protocol)) {
      jedis.tsCreate("raw", TSCreateParams.createParams().retention(9000).label("room", "1"));
      jedis.tsCreate("means");
      jedis.tsCreateRule("raw", "means", AggregationType.AVG, 10);
      jedis.tsAdd("raw", 1, 0.25);
      jedis.tsAdd("raw", 2, 0.75);
      jedis.tsIncrBy("raw", 2, 11);
      assertEquals(new TSElement(0, 0.5), jedis.tsGet("means"));
      var maxima = TSRangeParams.rangeParams().aggregation(AggregationType.MAX, 100);
      assertEquals(List.of(new TSElement(0, 2.75)), jedis.tsRange("raw", maxima));
      assertEquals("1", jedis.tsInfo("raw").getLabel("room"));

      assertEquals(List.of("raw"), jedis.tsQueryIndex("room=1"));
      var last = jedis.tsMGet(TSMGetParams.multiGetParams().withLabels(), "room=1").get("raw");
      assertEquals(new TSElement(11, 2.75), last.getElement());
      var grouped = TSMRangeParams.multiRangeParams().filter("room=1").groupBy("room", "sum");
      assertEquals(3, jedis.tsMRange(grouped).get("room=1").getElements().size());
    }
  }
}
