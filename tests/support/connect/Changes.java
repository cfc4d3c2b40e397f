import io.debezium.data.Envelope;
import io.debezium.data.VariableScaleDecimal;
import io.debezium.time.MicroTimestamp;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.Map;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Prints one row, its creation and its deletion as JsonConverter writes them, with each of its
 * settings. A line has the settings, a name, the key and the value, with tabs between them.
 */
public class Changes {
    public static void main(String[] arguments) {
        Schema keySchema = SchemaBuilder.struct().field("id", Schema.INT64_SCHEMA).build();
        Schema rowSchema = SchemaBuilder.struct().name("Row").optional()
            .field("id", Schema.INT64_SCHEMA)
            .field("fee", Decimal.builder(2).optional().build())
            .field("debt", Decimal.builder(2).optional().build())
            .field("ratio", VariableScaleDecimal.optionalSchema())
            .field("joined", Date.SCHEMA)
            .field("at", MicroTimestamp.schema())
            .field("plan", Schema.STRING_SCHEMA)
            .field("churned", Schema.BOOLEAN_SCHEMA)
            .build();
        Schema sourceSchema = SchemaBuilder.struct().field("ts_ms", Schema.INT64_SCHEMA).build();
        Envelope envelope = Envelope.defineSchema()
            .withName("Envelope").withRecord(rowSchema).withSource(sourceSchema).build();

        Instant at = Instant.parse("2026-03-01T09:30:00.250Z");
        BigDecimal ratio = new BigDecimal("0.125");
        Struct key = new Struct(keySchema).put("id", 17L);
        Struct source = new Struct(sourceSchema).put("ts_ms", at.toEpochMilli() + 5);
        Struct row = new Struct(rowSchema)
            .put("id", 17L)
            .put("fee", new BigDecimal("-1234.56"))
            .put("ratio", VariableScaleDecimal.fromLogical(VariableScaleDecimal.optionalSchema(), ratio))
            .put("joined", java.util.Date.from(Instant.parse("1970-01-03T00:00:00Z")))
            .put("at", at.toEpochMilli() * 1000)
            .put("plan", "plus")
            .put("churned", true);
        Map<String, Struct> values = Map.of(
            "row", row,
            "create", envelope.create(row, source, at),
            "delete", envelope.delete(row, source, at));

        for (String schemas : new String[] {"true", "false"}) {
            for (String decimals : new String[] {"BASE64", "NUMERIC"}) {
                JsonConverter converter = new JsonConverter();
                converter.configure(Map.of("schemas.enable", schemas, "decimal.format", decimals), false);
                values.forEach((name, value) -> System.out.println(String.join(
                    "\t", schemas, decimals, name, json(converter, key), json(converter, value))));
            }
        }
    }

    static String json(JsonConverter converter, Struct value) {
        return new String(converter.fromConnectData("topic", value.schema(), value));
    }
}
