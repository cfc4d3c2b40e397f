// What a JVM team would write: Kafka Streams, exactly once, and plain Naive Bayes in memory.
// Arguments: the brokers, a name, the input and output topics, numeric fields, categorical fields.

import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

record Prediction(String id, String prediction, Map<String, Double> probabilities) {}

final JsonMapper json = new JsonMapper();
final Map<String, Statistics> classes = new LinkedHashMap<>();
String[] numeric;
String[] categorical;

final class Statistics {
  long count;
  final double[] means = new double[numeric.length], squares = new double[numeric.length];
  final List<HashMap<String, long[]>> counts =
      Arrays.stream(categorical).map(_ -> new HashMap<String, long[]>()).toList();

  double score(double[] numbers, String[] categories) {
    double score = Math.log(count);
    for (int f = 0; f < numbers.length; f++) {
      double variance = squares[f] / count + 1e-9, gap = numbers[f] - means[f];
      score -= (Math.log(variance) + gap * gap / variance) / 2;
    }
    for (int f = 0; f < categories.length; f++) {
      long[] seen = counts.get(f).get(categories[f]);
      score += Math.log((seen == null ? 1.0 : seen[0] + 1.0) / (count + counts.get(f).size()));
    }
    return score;
  }

  void learn(double[] numbers, String[] categories) {
    count++;
    for (int f = 0; f < numbers.length; f++) {
      double gap = numbers[f] - means[f];
      means[f] += gap / count;
      squares[f] += gap * (numbers[f] - means[f]);
    }
    for (int f = 0; f < categories.length; f++) {
      counts.get(f).computeIfAbsent(categories[f], _ -> new long[1])[0]++;
    }
  }
}

byte[] scoreThenLearn(byte[] value) {
  JsonNode event = json.readTree(value);
  double[] numbers = new double[numeric.length];
  String[] categories = new String[categorical.length];
  Arrays.setAll(numbers, f -> event.get(numeric[f]).asDouble());
  Arrays.setAll(categories, f -> event.get(categorical[f]).asString());

  var probabilities = new LinkedHashMap<String, Double>();
  String best = null;
  double top = Double.NEGATIVE_INFINITY, total = 0;
  for (var each : classes.entrySet()) {
    double score = each.getValue().score(numbers, categories);
    probabilities.put(each.getKey(), score);
    if (score > top) {
      top = score;
      best = each.getKey();
    }
  }
  for (var each : probabilities.entrySet()) {
    each.setValue(Math.exp(each.getValue() - top));
    total += each.getValue();
  }
  for (var each : probabilities.entrySet()) each.setValue(each.getValue() / total);

  if (event.has("y")) {
    String label = event.get("y").asString();
    classes.computeIfAbsent(label, _ -> new Statistics()).learn(numbers, categories);
  }
  return json.writeValueAsBytes(new Prediction(event.get("id").asString(), best, probabilities));
}

void main(String[] arguments) throws InterruptedException {
  numeric = arguments[4].split(",");
  categorical = arguments[5].split(",");
  var settings = new Properties();
  settings.put("bootstrap.servers", arguments[0]);
  settings.put("application.id", arguments[1]);
  settings.put("state.dir", arguments[1]);
  settings.put("processing.guarantee", "exactly_once_v2");
  settings.put("producer.batch.size", 256 << 10);
  var builder = new StreamsBuilder();
  builder
      .stream(arguments[2], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
      .mapValues(value -> scoreThenLearn(value))
      .to(arguments[3], Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
  new KafkaStreams(builder.build(), settings).start();
  Thread.currentThread().join();
}
