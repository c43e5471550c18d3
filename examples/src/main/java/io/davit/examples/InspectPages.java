package io.davit.examples;

import static java.util.stream.Collectors.joining;

import com.google.common.base.Splitter;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Prints the pages {@code /evictions} and {@code /allocations} of an agent as tables. */
final class InspectPages {
  private final PrintWriter out;

  InspectPages(PrintWriter out) {
    this.out = out;
  }

  void evictions(JsonNode page) {
    out.println("Eviction manager: " + text(page.path("state")));
    List<JsonNode> rounds = new ArrayList<>();
    for (JsonNode round : page.path("rounds")) {
      String named =
          list(
              round.path("named"),
              one -> text(one.path("pod")) + " (" + text(one.path("reason")) + ")");
      rounds.add(copy(round).put("named", named));
    }
    table("Last rounds", rounds, "time plugin threshold scope observed limit named note");
    table("Pods that were named", page.path("pods"), "time pod outcome plugin reason detail");
    table("Pods that are never evicted", page.path("exempt"), "pod why");
    table("Taints", page.path("taints"), "type key effect");
  }

  void allocations(JsonNode page) {
    out.printf(
        "Resource manager: %s, policy %s, enforcing through %s%n",
        page.path("standingBy").asBoolean(false) ? "standing by" : "acting",
        text(page.path("policy")),
        text(page.path("enforcing")));
    List<JsonNode> rows = new ArrayList<>();
    for (JsonNode pod : page.path("pods")) {
      for (JsonNode container : pod.path("containers")) {
        ObjectNode row =
            copy(container)
                .put("pod", text(pod.path("namespace")) + "/" + text(pod.path("name")))
                .put("container", text(container.path("name")))
                .put("in-force", container.path("inForce").asBoolean(false) ? "yes" : "no")
                .put(
                    "note",
                    Stream.of(container.path("note"), pod.path("problem"))
                        .filter(JsonNode::isString)
                        .map(JsonNode::asString)
                        .collect(joining("; ")));
        if (container.path("resources").isEmpty()) {
          rows.add(row);
        }
        container.path("resources").forEach(resource -> rows.add(withResource(row, resource)));
      }
    }
    table(
        "Containers",
        rows,
        "pod container resource requested hints choice grant cpus in-force note");
  }

  private static JsonNode withResource(ObjectNode container, JsonNode resource) {
    return copy(container)
        .setAll(copy(resource))
        .put("hints", list(resource.path("hints"), InspectPages::hint))
        .put("choice", resource.has("choice") ? hint(resource.path("choice")) : "")
        .put("grant", list(resource.path("grant"), InspectPages::grant));
  }

  private static String hint(JsonNode hint) {
    String nodes = hint.path("nodes").asString("");
    return (nodes.isEmpty() ? "any" : nodes)
        + (hint.path("preferred").asBoolean(false) ? " (preferred)" : "");
  }

  private static String grant(JsonNode grant) {
    return grant.path("property").asString("").isEmpty()
        ? text(grant.path("resource")) + "=" + text(grant.path("quantity"))
        : text(grant.path("property")) + "=" + text(grant.path("value"));
  }

  private static ObjectNode copy(JsonNode object) {
    return (ObjectNode) object.deepCopy();
  }

  private static String list(JsonNode array, Function<JsonNode, String> item) {
    return array.valueStream().map(item).collect(joining("; "));
  }

  private static String text(JsonNode value) {
    String text =
        value.isDouble()
            ? new BigDecimal(value.asDouble(), new MathContext(12))
                .stripTrailingZeros()
                .toPlainString()
            : value.asString("");
    return text.isEmpty() ? "-" : Logging.oneLine(text);
  }

  /** {@code columns} has the keys of the rows, with spaces between. */
  private void table(String title, Iterable<JsonNode> rows, String columns) {
    List<String> keys = Splitter.on(' ').splitToList(columns);
    List<List<String>> lines = new ArrayList<>();
    lines.add(keys.stream().map(key -> key.toUpperCase(Locale.ROOT)).toList());
    rows.forEach(row -> lines.add(keys.stream().map(key -> text(row.path(key))).toList()));
    if (lines.size() == 1) {
      out.printf("%n%s: none%n", title);
      return;
    }
    StringBuilder format = new StringBuilder();
    for (int i = 0; i < keys.size() - 1; i++) {
      int column = i;
      int width = lines.stream().mapToInt(line -> line.get(column).length()).max().orElseThrow();
      format.append("%-").append(width + 2).append('s');
    }
    out.printf("%n%s:%n", title);
    lines.forEach(line -> out.printf(format + "%s%n", line.toArray()));
  }
}
