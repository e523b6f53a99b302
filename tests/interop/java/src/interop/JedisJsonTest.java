package interop;

import static interop.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import org.json.JSONArray;
import org.json.JSONObject;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.json.JsonSetParams;
import redis.clients.jedis.json.Path2;

class JedisJsonTest {
  private static void assertJson(String expected, Object actual) {
    var array = actual instanceof List<?> list ? new JSONArray(list) : actual;
    assertTrue(new JSONArray(expected).similar(array), String.valueOf(actual));
  }

  @ParameterizedTest
  @EnumSource(names = {"RESP2", "RESP3"})
  void aDocumentIsReadAndChangedByPath(RedisProtocol protocol) {
    var config = DefaultJedisClientConfig.builder().protocol(protocol).timeoutMillis(PATIENCE_MS);
    var builder = RedisClient.builder().hostAndPort(server.host(), server.port());
    try (var jedis = builder.clientConfig(config.build()).build()) {
      var order = new JSONObject("{buyer: '李雷', paid: false, items: [{name: 'tea', price: 4}]}");
      var items = Path2.of("$.items");
      assertEquals("OK", jedis.jsonSet("order", order));
      assertNull(
          jedis.jsonSet("order", Path2.ROOT_PATH, order, JsonSetParams.jsonSetParams().nx()));
      assertEquals(
          List.of(2L),
          jedis.jsonArrAppend("order", items, new JSONObject("{name: 'pot', price: 30}")));
      assertJson("[4.5, 30.5]", jedis.jsonNumIncrBy("order", Path2.of("$..price"), 0.5));
      assertJson("['pot']", jedis.jsonGet("order", Path2.of("$.items[?(@.price > 10)].name")));
      assertEquals(List.of(true), jedis.jsonToggle("order", Path2.of("$.paid")));
      assertEquals(List.of(List.class), jedis.jsonType("order", items));
      assertEquals("OK", jedis.jsonMerge("order", Path2.ROOT_PATH, "{\"items\": null}"));

      var documents = jedis.jsonMGet(Path2.ROOT_PATH, "order", "none");
      assertJson("[{buyer: '李雷', paid: true}]", documents.get(0));
      assertNull(documents.get(1));
      assertEquals(1, jedis.jsonDel("order"));
    }
  }
}
