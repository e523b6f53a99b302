package interop;

import static interop.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.args.SortingOrder;
import redis.clients.jedis.search.Document;
import redis.clients.jedis.search.FTCreateParams;
import redis.clients.jedis.search.FTSearchParams;
import redis.clients.jedis.search.aggr.AggregationBuilder;
import redis.clients.jedis.search.aggr.Reducers;
import redis.clients.jedis.search.aggr.SortedField;
import redis.clients.jedis.search.schemafields.NumericField;
import redis.clients.jedis.search.schemafields.TagField;
import redis.clients.jedis.search.schemafields.TextField;

class JedisSearchTest {
  @ParameterizedTest
  @EnumSource(names = {"RESP2", "RESP3"})
  void productsAreSearchedAndGrouped(RedisProtocol protocol) {
    var config = DefaultJedisClientConfig.builder().protocol(protocol).timeoutMillis(PATIENCE_MS);
    var builder = RedisClient.builder().hostAndPort(server.host(), server.port());
    try (var jedis = builder.clientConfig(config.build()).build()) {
      jedis.configSet("search-timeout", "0");
      var prefix = FTCreateParams.createParams().prefix("p:");
      var price = NumericField.of("price").sortable();
      assertEquals(
          "OK", jedis.ftCreate("shop", prefix, TextField.of("name"), TagField.of("kind"), price));
      jedis.hset("p:1", Map.of("name", "running shoes", "kind", "sport", "price", "60"));
      jedis.hset("p:2", Map.of("name", "shoe rack", "kind", "home", "price", "25"));
      jedis.hset("p:3", Map.of("name", "tent", "kind", "sport", "price", "120"));

      var cheapest = FTSearchParams.searchParams().sortBy("price", SortingOrder.ASC);
      var shoes = jedis.ftSearch("shop", "shoe @price:[0 $most]", cheapest.addParam("most", 99));
      assertEquals(2, shoes.getTotalResults());
      var keys = shoes.getDocuments().stream().map(Document::getId).toList();
      assertEquals(List.of("p:2", "p:1"), keys);
      assertEquals("shoe rack", shoes.getDocuments().get(0).getString("name"));

      var totals = new AggregationBuilder().groupBy("@kind", Reducers.sum("@price").as("sum"));
      var first = jedis.ftAggregate("shop", totals.sortBy(SortedField.desc("@sum")).cursor(1));
      assertEquals(180, first.getRow(0).getLong("sum"));
      var second = jedis.ftCursorRead("shop", first.getCursorId(), 5);
      assertEquals("home", second.getRow(0).getString("kind"));

      assertEquals(Set.of("home", "sport"), jedis.ftTagVals("shop", "kind"));
      assertEquals(Set.of("tent"), jedis.ftSpellCheck("shop", "tend").get("tend").keySet());
      assertEquals("3", String.valueOf(jedis.ftInfo("shop").get("num_docs")));
      jedis.ftSugAdd("names", "running shoes", 1);
      assertEquals(List.of("running shoes"), jedis.ftSugGet("names", "ru"));
      assertEquals("OK", jedis.ftDropIndexDD("shop"));
      assertEquals(1, jedis.del("names", "p:1"));
    }
  }
}
