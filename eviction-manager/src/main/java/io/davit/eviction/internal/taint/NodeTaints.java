package io.davit.eviction.internal.taint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.JsonTrees;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Keeps the Node's taints under Katalyst's prefix equal to the conditions. Loop only. */
public final class NodeTaints implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(NodeTaints.class);

  private record Node(String resourceVersion, JsonNode taints) {}

  private record Taint(String key, String effect, String value) {}

  private final EventLoop loop;
  private final KubeApi api;
  private final String nodeName;
  private final Watch<Node> watch;
  private final FailureState outage = new FailureState(log, "tainting the node");
  private boolean writing;
  private boolean closed;

  public NodeTaints(EventLoop loop, KubeApi api, String nodeName) {
    this.loop = loop;
    this.api = api;
    this.nodeName = nodeName;
    this.watch =
        api.watch(
            Resource.NODES,
            Watch.named(nodeName),
            node ->
                new Node(node.at("/metadata/resourceVersion").asString(), node.at("/spec/taints")),
            () -> {});
  }

  /** Writes once if need be. What fails or conflicts is made good by the next round's call. */
  public void reconcile(Conditions.Holding holding) {
    loop.check();
    if (writing || !watch.isFresh(nodeName)) {
      return;
    }
    Node node = watch.items().get(nodeName);
    if (node == null) {
      outage.fail("there is no Node named " + nodeName + "; check nodeName");
      return;
    }
    Set<Taint> missing = new LinkedHashSet<>();
    for (MetCondition condition : holding.conditions()) {
      condition.effects().forEach(e -> missing.add(new Taint(condition.taintKey(), e, "")));
    }
    ObjectNode patch = JsonNodeFactory.instance.objectNode();
    // The patch replaces the whole list, so it must not pass over someone else's change.
    patch.putObject("metadata").put("resourceVersion", node.resourceVersion());
    ArrayNode taints = patch.putObject("spec").putArray("taints");
    for (JsonNode json : node.taints()) {
      Taint taint = new Taint(text(json, "key"), text(json, "effect"), text(json, "value"));
      if (!taint.key().startsWith(MetCondition.KEY_PREFIX)
          || missing.remove(taint)
          || holding.inherits(taint.key())) {
        taints.add(json);
      }
    }
    if (missing.isEmpty() && taints.size() == node.taints().size()) {
      outage.end();
      return;
    }
    String now = loop.now().truncatedTo(ChronoUnit.SECONDS).toString();
    for (Taint taint : missing) {
      taints
          .addObject()
          .put("key", taint.key())
          .put("effect", taint.effect())
          .put("timeAdded", now);
    }
    write(patch);
  }

  private static String text(JsonNode taint, String field) {
    return taint.path(field).asString("");
  }

  private void write(ObjectNode patch) {
    writing = true;
    loop.then(
        api.patch(Resource.NODES, "", nodeName, patch),
        (stored, error) -> {
          writing = false;
          if (error == null) {
            outage.end();
            String taints = new String(JsonTrees.write(patch.at("/spec/taints")), UTF_8);
            log.info("the taints of {} are now {}", nodeName, taints);
          } else if (!closed && !ApiException.of(error).isConflict()) {
            outage.fail(Errors.describe(error) + "; trying again each round");
          }
        });
  }

  /** Those that the Node was last seen to have. */
  public Stream<ActiveTaint> active() {
    return watch.items().values().stream()
        .flatMap(node -> node.taints().valueStream())
        .map(json -> new ActiveTaint("node", text(json, "key"), text(json, "effect")))
        .filter(taint -> taint.key().startsWith(MetCondition.KEY_PREFIX));
  }

  public List<String> problems() {
    return Stream.concat(watch.problems().stream(), outage.problem().stream()).toList();
  }

  @Override
  public void close() {
    closed = true;
    watch.close();
  }
}
