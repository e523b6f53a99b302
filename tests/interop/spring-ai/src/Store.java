import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.Embedding;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.embedding.EmbeddingRequest;
import org.springframework.ai.embedding.EmbeddingResponse;
import org.springframework.ai.vectorstore.SearchRequest;
import org.springframework.ai.vectorstore.redis.RedisVectorStore;
import org.springframework.ai.vectorstore.redis.RedisVectorStore.MetadataField;
import redis.clients.jedis.JedisPooled;

/** Uses Spring AI's vector store on the server with a URL, and prints what each search finds. */
public final class Store {
  private Store() {}

  /** A text's vector says which of a few words it has. */
  private static final class Words implements EmbeddingModel {
    private static final List<String> KNOWN = List.of("tea", "green", "coffee", "tent");

    @Override
    public EmbeddingResponse call(EmbeddingRequest request) {
      var texts = request.getInstructions();
      var places = IntStream.range(0, texts.size());
      return new EmbeddingResponse(
          places.mapToObj(at -> new Embedding(vectorOf(texts.get(at)), at)).toList());
    }

    @Override
    public float[] embed(Document document) {
      return vectorOf(document.getText());
    }

    @Override
    public int dimensions() {
      return KNOWN.size();
    }

    private static float[] vectorOf(String text) {
      var vector = new float[KNOWN.size()];
      for (int at = 0; at < vector.length; at++) {
        vector[at] = text.contains(KNOWN.get(at)) ? 1 : 0;
      }
      return vector;
    }
  }

  public static void main(String[] args) {
    try (var jedis = new JedisPooled(URI.create(args[0]), 60_000)) {
      var store =
          RedisVectorStore.builder(jedis, new Words())
              .metadataFields(MetadataField.tag("kind"), MetadataField.numeric("year"))
              .initializeSchema(true)
              .build();
      store.afterPropertiesSet();
      // The second time, it finds the index there.
      store.afterPropertiesSet();
      store.add(
          List.of(
              new Document("1", "green tea", Map.of("kind", "drink", "year", 2020)),
              new Document("2", "black tea", Map.of("kind", "drink", "year", 2024)),
              new Document("3", "green tent", Map.of("kind", "gear", "year", 2024)),
              new Document("4", "coffee", Map.of("kind", "drink", "year", 2025))));

      print(store, greenTea().topK(3));
      print(store, greenTea().similarityThreshold(0.8));
      print(store, greenTea().filterExpression("kind == 'drink' && year >= 2024"));
      store.delete(List.of("1"));
      store.delete("kind == 'gear'");
      print(store, greenTea());
    }
  }

  private static SearchRequest.Builder greenTea() {
    return SearchRequest.builder().query("green tea");
  }

  private static void print(RedisVectorStore store, SearchRequest.Builder request) {
    var hits = store.similaritySearch(request.build()).stream();
    System.out.println(
        hits.map(it -> it.getText() + " " + Math.round(100 * it.getScore())).toList());
  }
}
